"""A Streaming mapper: prints each word with a count of one."""

import sys

for line in sys.stdin:
    for word in line.split():
        print(f"{word}\t1")
