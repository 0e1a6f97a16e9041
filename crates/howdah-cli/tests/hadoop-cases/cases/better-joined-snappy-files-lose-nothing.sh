# Hadoop stops reading at an empty snappy stream. Howdah reads the files that were joined after it.
printf '\0\0\0\6\0\0\0\10\6\24hello\n' > one
{ cat one; printf '\0\0\0\0'; cat one; } > in.snappy
job mapred streaming -input in.snappy -output out -mapper cat -reducer cat
counter 'Map input records'
