# A SequenceFile that ends inside a record or block fails the job, which names the file and offset.
for mode in none block; do
  head -c -7 "$DATA/synced-$mode.seq" > cut.seq
  job mapred streaming -inputformat SequenceFileInputFormat -input cut.seq -output out -mapper cat
  grep -Eq 'cut\.seq at byte [0-9]+: the file is cut short' job.log && echo 'named'
  show out
done
