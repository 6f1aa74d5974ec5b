import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceUtilization;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.api.ResourceTracker;
import org.apache.hadoop.yarn.server.api.ServerRMProxy;
import org.apache.hadoop.yarn.server.api.protocolrecords.NodeHeartbeatRequest;
import org.apache.hadoop.yarn.server.api.protocolrecords.NodeHeartbeatResponse;
import org.apache.hadoop.yarn.server.api.protocolrecords.RegisterNodeManagerRequest;
import org.apache.hadoop.yarn.server.api.protocolrecords.RegisterNodeManagerResponse;
import org.apache.hadoop.yarn.server.api.protocolrecords.UnRegisterNodeManagerRequest;
import org.apache.hadoop.yarn.server.api.records.MasterKey;
import org.apache.hadoop.yarn.server.api.records.NodeAction;
import org.apache.hadoop.yarn.server.api.records.NodeHealthStatus;
import org.apache.hadoop.yarn.server.api.records.NodeStatus;

/**
 * Nodes that register and send heartbeats as a NodeManager does, but run nothing. They leave when stdin ends.
 * Each line on stdin is answered with the number of heartbeats that the RM has taken.
 * Arguments: a file of host names, megabytes and vcores.
 */
public class SimulatedNodes {
  static final int PORT = 8041;
  // As many as the RM has handlers, since real nodes do not wait for each other.
  static final ScheduledExecutorService TIMER = Executors.newScheduledThreadPool(50);
  static final AtomicLong BEATS = new AtomicLong();
  static ResourceTracker tracker;

  final NodeId id;
  MasterKey containerKey;
  MasterKey nodeKey;
  int responseId;

  SimulatedNodes(String host, Resource size) throws Exception {
    id = NodeId.newInstance(host, PORT);
    RegisterNodeManagerResponse reply =
        tracker.registerNodeManager(RegisterNodeManagerRequest.newInstance(id, PORT + 1, size, "3.0.0", null, null));
    expectNormal(reply.getNodeAction(), reply.getDiagnosticsMessage());
    containerKey = reply.getContainerTokenMasterKey();
    nodeKey = reply.getNMTokenMasterKey();
  }

  void expectNormal(NodeAction action, String why) {
    if (action != NodeAction.NORMAL) throw new IllegalStateException(id + " was told to " + action + ": " + why);
  }

  void beat() {
    try {
      NodeHealthStatus health = NodeHealthStatus.newInstance(true, "", System.currentTimeMillis());
      // Without it, the RM fails every report that includes the node.
      ResourceUtilization idle = ResourceUtilization.newInstance(0, 0, 0);
      NodeStatus status = NodeStatus.newInstance(id, responseId, List.of(), List.of(), health, idle, idle, List.of());
      NodeHeartbeatResponse reply =
          tracker.nodeHeartbeat(NodeHeartbeatRequest.newInstance(status, containerKey, nodeKey, null));
      expectNormal(reply.getNodeAction(), reply.getDiagnosticsMessage());
      responseId = reply.getResponseId();
      BEATS.incrementAndGet();
      if (!TIMER.isShutdown()) TIMER.schedule(this::beat, reply.getNextHeartBeatInterval(), TimeUnit.MILLISECONDS);
    } catch (Exception error) {
      if (TIMER.isShutdown()) return;
      // The RM would take ten minutes to miss a node that fell silent.
      error.printStackTrace();
      System.exit(1);
    }
  }

  public static void main(String[] args) throws Exception {
    tracker = ServerRMProxy.createRMProxy(new YarnConfiguration(), ResourceTracker.class);
    Resource size = Resource.newInstance(Integer.parseInt(args[1]), Integer.parseInt(args[2]));
    List<SimulatedNodes> nodes = new ArrayList<>();
    for (String host : Files.readAllLines(Path.of(args[0]))) {
      nodes.add(new SimulatedNodes(host, size));
    }
    for (int index = 0; index < nodes.size(); index++) {
      TIMER.schedule(nodes.get(index)::beat, 1000L * index / nodes.size(), TimeUnit.MILLISECONDS);
    }
    BufferedReader questions = new BufferedReader(new InputStreamReader(System.in));
    while (questions.readLine() != null) System.out.println(BEATS.get());
    TIMER.shutdownNow();
    TIMER.awaitTermination(1, TimeUnit.MINUTES);
    for (SimulatedNodes node : nodes) tracker.unRegisterNodeManager(UnRegisterNodeManagerRequest.newInstance(node.id));
    System.exit(0);
  }
}
