# A SequenceFile's sync mark is derived from its records, so a job writes the same bytes every time.
seq 1 50000 > in.txt
for out in first second; do
  job mapred streaming -outputformat SequenceFileOutputFormat -input in.txt -output $out -mapper cat
done
cmp first/part-00000 second/part-00000 && echo 'same bytes'
