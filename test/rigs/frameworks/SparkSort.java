// Sorts more than its executors hold, so that it shuffles and spills. Arguments: the job's folder, and the mebibytes.
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import scala.Tuple2;

public class SparkSort {
  private static final int RECORD_BYTES = 1 << 16, MAPS = 8;

  public static void main(String[] args) throws Exception {
    int each = Integer.parseInt(args[1]) * ((1 << 20) / RECORD_BYTES) / MAPS;
    AtomicLong spilled = new AtomicLong();
    long records, tookMs;
    try (JavaSparkContext spark = new JavaSparkContext()) {
      spark.sc().addSparkListener(new SparkListener() {
        @Override
        public void onTaskEnd(SparkListenerTaskEnd end) {
          if (end.taskMetrics() != null) spilled.addAndGet(end.taskMetrics().diskBytesSpilled());
        }
      });
      Files.writeString(Path.of(args[0], "started"), "");
      long startMs = System.currentTimeMillis();
      records = spark.parallelize(IntStream.range(0, MAPS).boxed().toList(), MAPS)
          .flatMapToPair(map -> IntStream.range(0, each).mapToObj(key -> new Tuple2<>(key, new byte[RECORD_BYTES])).iterator())
          .repartitionAndSortWithinPartitions(new HashPartitioner(2))
          .count();
      tookMs = System.currentTimeMillis() - startMs;
    }
    Files.write(Path.of(args[0], "result"), List.of(records * RECORD_BYTES + " " + spilled + " " + tookMs));
  }
}
