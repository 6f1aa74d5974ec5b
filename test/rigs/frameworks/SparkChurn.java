// Shuffles and sorts generated keys for ever, and adds a byte to `tasks` for each task. Argument: the job's folder.
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import scala.Tuple2;

public class SparkChurn {
  public static void main(String[] args) throws Exception {
    FileOutputStream tasks = new FileOutputStream(args[0] + "/tasks", true);
    JavaSparkContext spark = new JavaSparkContext();
    spark.sc().addSparkListener(new SparkListener() {
      @Override
      public void onTaskEnd(SparkListenerTaskEnd end) {
        try {
          if (end.taskInfo().successful() && end.taskType().equals("ShuffleMapTask")) tasks.write('.');
        } catch (IOException error) {
          throw new UncheckedIOException(error);
        }
      }
    });
    List<Integer> seeds = IntStream.range(0, 32).boxed().toList();
    while (true) {
      spark.parallelize(seeds, seeds.size())
          .flatMap(seed -> new Random(seed).ints(100_000).sorted().iterator())
          .mapToPair(key -> new Tuple2<>(key % 500, 1L))
          .reduceByKey(Long::sum, 2)
          .count();
    }
  }
}
