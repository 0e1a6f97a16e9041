"""A Streaming reducer: adds up the counts of each word."""

import sys
from itertools import groupby
from operator import itemgetter

pairs = (line.split("\t") for line in sys.stdin)
for word, group in groupby(pairs, key=itemgetter(0)):
    print(f"{word}\t{sum(int(count) for _, count in group)}")
