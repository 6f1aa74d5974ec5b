// For each folder named on standard input, prints as a line of JSON what Hadoop's own classes make of it.
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.HAUtil;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.util.NodeManagerHardwareUtils;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;
import org.apache.hadoop.yarn.webapp.util.WebAppUtils;

public class ConfOracle {
  public static void main(String[] args) throws Exception {
    ObjectMapper json = new ObjectMapper();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      JsonNode question = json.readTree(line);
      URL[] folder = {new File(question.get("dir").asText()).toURI().toURL()};
      // A server has its folder on the class path, and that decides where includes are found.
      try (URLClassLoader loader = new URLClassLoader(folder, YarnConfiguration.class.getClassLoader())) {
        Thread.currentThread().setContextClassLoader(loader);
        System.out.write(json.writeValueAsBytes(orError(() -> answer(question))));
        System.out.println();
      }
    }
  }

  static Object orError(Callable<Object> read) {
    try {
      return read.call();
    } catch (Exception error) {
      System.err.println(error);
      return Map.of("error", true);
    }
  }

  static Object answer(JsonNode question) {
    YarnConfiguration conf = new YarnConfiguration();
    // Loads the files, so that a fault in one is not taken for a fault in each value.
    conf.size();
    if (!question.has("keys")) return cluster(conf);
    Map<String, Object> values = new HashMap<>();
    for (JsonNode key : question.get("keys")) values.put(key.asText(), orError(() -> conf.get(key.asText())));
    return values;
  }

  static Object cluster(YarnConfiguration conf) {
    List<String> web = new ArrayList<>();
    List<String> admin = new ArrayList<>();
    boolean isHa = HAUtil.isHAEnabled(conf);
    for (String id : isHa ? conf.getTrimmedStringCollection(YarnConfiguration.RM_HA_IDS) : List.of("")) {
      YarnConfiguration own = new YarnConfiguration(conf);
      own.set(YarnConfiguration.RM_HA_ID, id);
      web.add(WebAppUtils.getHttpSchemePrefix(own) + WebAppUtils.getRMWebAppURLWithoutScheme(own, isHa, 0).trim());
      InetSocketAddress address = own.getSocketAddr(YarnConfiguration.RM_ADMIN_ADDRESS,
          YarnConfiguration.DEFAULT_RM_ADMIN_ADDRESS, YarnConfiguration.DEFAULT_RM_ADMIN_PORT);
      admin.add(address.getHostString() + ":" + address.getPort());
    }
    ResourceUtils.resetNodeResources();
    ResourceUtils.resetResourceTypes(new YarnConfiguration(conf));
    String bound = WebAppUtils.getWebAppBindURL(
        conf, YarnConfiguration.NM_BIND_HOST, WebAppUtils.getNMWebAppURLWithoutScheme(conf));
    return Map.of(
        "web", web,
        "admin", admin,
        "nodeManager", WebAppUtils.getHttpSchemePrefix(conf) + bound.trim(),
        "size", figures(NodeManagerHardwareUtils.getNodeResources(conf)),
        "minimum", figures(ResourceUtils.getResourceTypesMinimumAllocation()),
        "maximum", figures(ResourceUtils.getResourceTypesMaximumAllocation()),
        "isSecure", SecurityUtil.getAuthenticationMethod(conf).name().equals("KERBEROS"),
        "strict", conf.getBoolean(YarnConfiguration.NM_LINUX_CONTAINER_CGROUPS_STRICT_RESOURCE_USAGE, false));
  }

  static Object figures(Resource resource) {
    return Map.of("vcores", resource.getVirtualCores(), "memoryMb", resource.getMemorySize());
  }
}
