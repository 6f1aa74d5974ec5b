import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

/** Keeps MIB of heap. Once the file GATE exists, if one is given, it keeps about 80 MiB more each second. */
public final class HeapJvm {
  private static final List<byte[]> KEPT = new ArrayList<>();

  private static void keep(int mebibytes) {
    for (int count = 0; count < 16 * mebibytes; count++) KEPT.add(new byte[64 * 1024]);
  }

  public static void main(String[] args) throws InterruptedException {
    keep(Integer.parseInt(args[0]));
    System.out.println("ready");
    for (;; Thread.sleep(50)) {
      if (args.length > 1 && Files.exists(Paths.get(args[1]))) keep(4);
    }
  }
}
