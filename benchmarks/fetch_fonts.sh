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
  material-design-icons-iconfont
)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
apt-get download wamerican wbulgarian "${fonts[@]/#/fonts-}"
mkdir -p "$root/fonts"
for package in fonts-*.deb; do dpkg -x "$package" "$root/fonts/${package%%_*}"; done
for package in w*.deb; do dpkg -x "$package" words; done
cp words/usr/share/dict/american-english "$root/words.txt"
cp words/usr/share/dict/bulgarian "$root/bulgarian.txt"
