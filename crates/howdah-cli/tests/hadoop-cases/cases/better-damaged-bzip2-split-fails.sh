# A bzip2 file that is cut short or damaged fails the job, in whichever split that lies.
seq 100000 | bzip2 -1 > whole
head -c -3 whole > cut.bz2
{ head -c 60000 whole; printf 'damage'; tail -c +60007 whole; } > damaged.bz2
for file in cut.bz2 damaged.bz2; do
  job mapred streaming -D fs.local.block.size=10000 \
    -input $file -output out -mapper cat
  grep -q "$file at byte" job.log && echo 'names the file and offset'
  show out
done
