import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.function.IntFunction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;

/** Has Hadoop write a file of each format into the current folder. The arguments are codecs. */
public class WriteFiles {
  static final int RECORDS = 600;
  static final Configuration conf = new Configuration();

  public static void main(String[] codecs) throws IOException {
    conf.setInt("io.seqfile.compress.blocksize", 50_000);
    // One bzip2 block for each 100 kB, so that a small file can be split.
    conf.setInt("bzip2.compress.blocksize", 1);
    IntFunction<Writable> key = n -> new Text("cl\u00e9 " + n);
    IntFunction<Writable> value = n -> new Text(letters(n));

    sequence("NONE", CompressionType.NONE, null, key, value);
    for (String name : codecs) {
      CompressionCodec codec = new CompressionCodecFactory(conf).getCodecByName(name);
      sequence("RECORD-" + name, CompressionType.RECORD, codec, key, value);
      sequence("BLOCK-" + name, CompressionType.BLOCK, codec, key, value);
      Path file = new Path("lines-" + name + codec.getDefaultExtension());
      try (OutputStream out = codec.createOutputStream(FileSystem.getLocal(conf).create(file))) {
        for (int n = 0; n < RECORDS; n++) {
          out.write((key.apply(n) + "\t" + value.apply(n) + "\n").getBytes(StandardCharsets.UTF_8));
        }
      }
    }

    typed("int-long", n -> new IntWritable(n * 123_456_789), n -> new LongWritable(wide(n)));
    typed("vint-vlong", n -> new VIntWritable((int) wide(n)), n -> new VLongWritable(wide(n)));
    typed("byte-short", n -> new ByteWritable((byte) n), n -> new ShortWritable((short) wide(n)));
    typed("float-double", n -> new FloatWritable((n - 9) / 8f), n -> new DoubleWritable(9.0 / n));
    typed("boolean-null", n -> new BooleanWritable(n % 3 == 0), n -> NullWritable.get());
    typed("bytes-bytes", n -> bytes(n, 1 + n % 5), n -> bytes(-n, n % 300));
  }

  /** The file is larger than a snappy or lz4 chunk, and has several sync marks. */
  static String letters(int seed) {
    int[] letters = new Random(seed).ints(1 + seed * 37 % 1500, 'a', 'q').toArray();
    return new String(letters, 0, letters.length);
  }

  /** Numbers of every length and both signs. */
  static long wide(int seed) {
    return seed * 0x9e3779b97f4a7c15L >> seed % 64;
  }

  static BytesWritable bytes(int seed, int length) {
    byte[] bytes = new byte[length];
    new Random(seed).nextBytes(bytes);
    return new BytesWritable(bytes);
  }

  static void typed(String name, IntFunction<Writable> key, IntFunction<Writable> value)
      throws IOException {
    sequence(name, CompressionType.NONE, null, key, value);
  }

  static void sequence(
      String name,
      CompressionType mode,
      CompressionCodec codec,
      IntFunction<Writable> key,
      IntFunction<Writable> value)
      throws IOException {
    try (Writer writer =
        SequenceFile.createWriter(
            conf,
            Writer.file(new Path(name)),
            Writer.keyClass(key.apply(0).getClass()),
            Writer.valueClass(value.apply(0).getClass()),
            Writer.compression(mode, codec))) {
      for (int n = 0; n < RECORDS; n++) {
        writer.append(key.apply(n), value.apply(n));
      }
    }
  }
}
