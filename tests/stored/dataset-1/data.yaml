train: train.txt
val: val.txt
test: test.txt
names:
  0: 疫木
  1: middle
  2: late
  3: early
