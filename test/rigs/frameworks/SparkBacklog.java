// A backlog that is bound by memory and not by CPU: its tasks only wait, in JVMs that hold a set part of their containers.
// Arguments: the job's folder, a container's megabytes, and the part. Each task adds a letter to `tasks` as it ends.
// The file `grow` makes every JVM fill its container over a minute, and `finish` lets the remaining tasks pass at once.
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.unsafe.Platform;

public class SparkBacklog {
  private static final int TASKS = 1200;
  private static final long TASK_MS = 4000;
  private static final long GROWTH_MS = 60_000;
  private static final long CHUNK_BYTES = 2 << 20;
  // The rest is for the launch script's shell and the JVM's page tables.
  private static final double FULL = 0.99;
  private static Thread holder;

  private static long heldBytes() throws IOException {
    String line = Files.readAllLines(Path.of("/proc/self/status")).stream().filter(one -> one.startsWith("RssAnon")).findAny().get();
    return 1024 * Long.parseLong(line.replaceAll("\\D", ""));
  }

  private static synchronized void hold(String dir, long containerBytes, double part) {
    if (holder != null) return;
    holder = new Thread(() -> {
      try {
        for (File grow = new File(dir, "grow"); ; Thread.sleep(250)) {
          double grown = grow.exists() ? Math.min(1, (System.currentTimeMillis() - grow.lastModified()) / (double) GROWTH_MS) : 0;
          long lackingBytes = (long) (containerBytes * (part + grown * (FULL - part))) - heldBytes();
          for (; lackingBytes >= CHUNK_BYTES; lackingBytes -= CHUNK_BYTES) {
            Platform.setMemory(Platform.allocateMemory(CHUNK_BYTES), (byte) 1, CHUNK_BYTES);
          }
        }
      } catch (IOException | InterruptedException error) {
        throw new IllegalStateException(error);
      }
    });
    holder.setDaemon(true);
    holder.start();
  }

  public static void main(String[] args) throws Exception {
    String dir = args[0];
    long containerBytes = Long.parseLong(args[1]) << 20;
    double part = Double.parseDouble(args[2]);
    try (FileOutputStream tasks = new FileOutputStream(dir + "/tasks", true); JavaSparkContext spark = new JavaSparkContext()) {
      hold(dir, containerBytes, part);
      spark.sc().addSparkListener(new SparkListener() {
        @Override
        public void onTaskEnd(SparkListenerTaskEnd end) {
          try {
            if (end.reason() instanceof TaskFailedReason why) tasks.write(why.countTowardsTaskFailures() ? 'f' : 'k');
            else tasks.write('d');
          } catch (IOException error) {
            throw new UncheckedIOException(error);
          }
        }
      });
      int done = spark.parallelize(Collections.nCopies(TASKS, 1), TASKS).map(one -> {
        hold(dir, containerBytes, part);
        if (!new File(dir, "finish").exists()) Thread.sleep(TASK_MS);
        return one;
      }).reduce(Integer::sum);
      if (done != TASKS) throw new IllegalStateException(done + " tasks of " + TASKS + " were done");
    }
  }
}
