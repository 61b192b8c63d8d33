import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.util.Properties;

/**
 * Runs Debezium with the settings given as NAME=VALUE arguments, until it is killed. Prints the
 * topic, key and value of each message on one line, with tabs between them.
 */
public class PrintChanges {
  public static void main(String[] arguments) {
    Properties settings = new Properties();
    for (String argument : arguments) {
      String[] parts = argument.split("=", 2);
      settings.setProperty(parts[0], parts[1]);
    }
    DebeziumEngine.create(Json.class)
        .using(settings)
        .notifying(PrintChanges::print)
        .using(PrintChanges::end)
        .build()
        .run();
  }

  private static void print(ChangeEvent<String, String> event) {
    System.out.println(event.destination() + "\t" + event.key() + "\t" + event.value());
  }

  private static void end(boolean success, String message, Throwable error) {
    System.err.println(message);
    if (error != null) error.printStackTrace();
    System.exit(success ? 0 : 1);
  }
}
