# @package _global_
# Reads Bulgarian and Russian.
defaults:
  - reader

alphabet: 0123456789.,:!?-/()%абвгдеёжзийклмнопрстуфхцчшщъыьэюяАБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ
fonts: ${data_root}/fonts
words: ${data_root}/bulgarian.txt
backgrounds: ${data_root}/backgrounds
