// Reads or writes files in HDFS until a file appears that is named as its count of mebibytes, with ".stop".
// Arguments: HDFS's URL, read or write, the count's file, how many files, and the mebibytes in each.
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

public class HdfsLoad {
  public static void main(String[] args) throws Exception {
    FileSystem hdfs = FileSystem.get(URI.create(args[0]), new Configuration());
    ByteBuffer count = new RandomAccessFile(args[2], "rw").getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 8);
    count.order(ByteOrder.LITTLE_ENDIAN);
    java.nio.file.Path stop = java.nio.file.Path.of(args[2] + ".stop");
    int files = Integer.parseInt(args[3]), mebibytes = Integer.parseInt(args[4]);
    boolean reads = args[1].equals("read");
    byte[] buffer = new byte[1 << 20];
    // A stop that comes first asks for one pass.
    boolean isOnce = Files.exists(stop);
    for (int number = 0; isOnce ? number < files : !Files.exists(stop); number++) {
      Path path = new Path("/" + (reads || isOnce ? "data" : "output") + "/" + number % files);
      try (InputStream in = reads ? hdfs.open(path) : null; OutputStream out = reads ? null : hdfs.create(path, (short) 1)) {
        for (int done = 0; done < mebibytes; done++) {
          if (!reads) out.write(buffer);
          else if (in.readNBytes(buffer, 0, buffer.length) < buffer.length) throw new IllegalStateException(path + " is short");
          count.putLong(0, count.getLong(0) + 1);
        }
      }
    }
  }
}
