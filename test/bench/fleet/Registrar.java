import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.api.ResourceTracker;
import org.apache.hadoop.yarn.server.api.ServerRMProxy;
import org.apache.hadoop.yarn.server.api.protocolrecords.RegisterNodeManagerRequest;

/** Registers that many nodes, which then never send a heartbeat. */
public class Registrar {
  public static void main(String[] args) throws Exception {
    ResourceTracker tracker = ServerRMProxy.createRMProxy(new YarnConfiguration(), ResourceTracker.class);
    for (int index = 0; index < Integer.parseInt(args[0]); index++) {
      // A host each, since a resize copies the records of all that share one.
      NodeId id = NodeId.newInstance("127.1." + index / 250 + "." + (1 + index % 250), 8041);
      Resource size = Resource.newInstance(131072, 32);
      tracker.registerNodeManager(RegisterNodeManagerRequest.newInstance(id, 8042, size, "3.0.0", null, null));
    }
  }
}
