# A delimiter that overlaps itself, and XML with nested and unended records, read the same in any number of maps.
printf 'a\n\n\nb\n\n\n\nc\n\nd' > in.txt
printf '<p>a<p>b</p>c</p> <<p>d</p> <p>cut short' > in.xml
for maps in 1 5 40; do
  mapred streaming -D mapreduce.job.maps=$maps -D textinputformat.record.delimiter=$'\n\n' \
    -input in.txt -output text$maps -mapper 'cat -A' -reducer cat 2> /dev/null
  paste -s text$maps/part-00000 | tr -s '\t' ' '
  mapred streaming -D mapreduce.job.maps=$maps -inputreader 'StreamXmlRecordReader,begin=<p>,end=</p>' \
    -input in.xml -output xml$maps -mapper cat -reducer cat 2> warnings
  cut -f1 xml$maps/part-00000 | paste -s -d ' '
  grep -c 'record at byte 28 of .*in.xml has no end mark' warnings
done
