#!/usr/bin/env bash
# Unpacks the Debian packages that context_crf's renderer was given: fetch_fonts.sh DATA_ROOT
set -euo pipefail
root=$(realpath -m "${1:?usage: fetch_fonts.sh DATA_ROOT}")
fonts=(
  adf-accanthis adf-baskervald adf-berenis adf-gillius adf-ikarius adf-irianis adf-libris
  adf-mekanus adf-oldania adf-romande adf-switzera adf-tribun adf-universalis adf-verana agave
  allerta anonymous-pro apropal arapey averia-sans-gwf averia-serif-gwf b612 bebas-neue
  beteckna cabin cantarell cardo century-catalogue cherrybomb clear-sans cmu comfortaa
  comic-neue courier-prime croscore crosextra-caladea crosextra-carlito dancingscript
  dejavu-core dejavu-extra dosis dustin ebgaramond engadget eurofurence fantasque-sans fanwood
  freefont-ttf go goudybookletter hack humor-sans inconsolata inter jura karla kaushanscript
  lato league-spartan leckerli-one lemonada liberation linuxlibertine lobster lobstertwo
  manrope national-park ocr-b oldstandard open-sans opendin osifont oxygen paratype play
  prociono quattrocento quicksand roadgeek roboto-slab roboto-unhinted routed-gothic sil-andika
  sil-charis sora texgyre tiresias tuffy urw-base35 vollkorn yanone-kaffeesatz wqy-microhei
  nanum lohit-deva lohit-beng-bengali lohit-taml tlwg-garuda-ttf kacst-one font-awesome
  material-design-icons-iconfont aenigma
)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
apt-get download wamerican wbulgarian texlive-fonts-extra "${fonts[@]/#/fonts-}"
mkdir -p "$root/fonts"
for package in fonts-*.deb; do dpkg -x "$package" "$root/fonts/${package%%_*}"; done
dpkg -x texlive-fonts-extra_*.deb tex
for kind in opentype truetype; do
  mkdir -p "$root/fonts/texlive"
  cp -r "tex/usr/share/texlive/texmf-dist/fonts/$kind" "$root/fonts/texlive"
done
# No model is trained on these, so that benchmarks can draw text in fonts that are new to it.
mkdir -p "$root/held_out_fonts"
for family in adobe/sourceserifpro public/fira impallari/librefranklin impallari/librebaskerville; do
  mv "$root"/fonts/texlive/*/"$family" "$root/held_out_fonts"
done
find "$root/fonts" -xtype l -delete
for package in w*.deb; do dpkg -x "$package" words; done
cp words/usr/share/dict/american-english "$root/words.txt"
cp words/usr/share/dict/bulgarian "$root/bulgarian.txt"
