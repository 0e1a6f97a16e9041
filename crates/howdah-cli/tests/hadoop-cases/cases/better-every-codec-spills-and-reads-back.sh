# Each codec compresses spill files and output within the least memory, and its output is input.
awk 'BEGIN { for (i = 1; i <= 100000; i++) printf "%06d\t%040d\n", i * 7919 % 100003, i }' > in.txt
LC_ALL=C sort in.txt > sorted
for codec in DefaultCodec GzipCodec BZip2Codec ZStandardCodec SnappyCodec Lz4Codec; do
  job mapred streaming -D howdah.memory=16M \
    -D mapreduce.map.output.compress=true -D mapreduce.map.output.compress.codec=$codec \
    -D mapreduce.output.fileoutputformat.compress=true \
    -D mapreduce.output.fileoutputformat.compress.codec=$codec \
    -input in.txt -output $codec -mapper cat -reducer cat
  counter 'Spilled Records' | grep -q '=[1-9]' || echo 'nothing was spilled'
  job mapred streaming -D howdah.memory=16M -D fs.local.block.size=90000 \
    -input $codec -output back-$codec -mapper cat -reducer cat
  cmp sorted back-$codec/part-00000 && echo $codec/part-*
done
