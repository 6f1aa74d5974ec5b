// Keeps a task busy until the test lets it go, so that no test depends on how long a job takes.
import java.io.File;
import java.io.IOException;
import java.util.UUID;

final class Gate {
  static void pass(String dir) throws IOException {
    new File(dir, "arrived-" + UUID.randomUUID()).createNewFile();
    File open = new File(dir, "open");
    while (!open.exists()) Thread.onSpinWait();
  }
}
