import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.net.URI;
import java.util.*;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import org.neo4j.driver.*;

/** Debezium's embedded engine, with a sink that writes each batch in one UNWIND. */
public class WithDebezium {
    static final String MERGE = """
        UNWIND $rows AS row
        MERGE (c:Customer {id: row[0]})
        SET c.name = row[1], c.email = row[2], c.city = row[3], c.score = row[4], c.balance = row[5],
            c.is_active = row[6], c.updated_at = datetime(row[7])""";
    static final String DELETE = "UNWIND $ids AS id MATCH (c:Customer {id: id}) DETACH DELETE c";

    public static void main(String[] arguments) {
        var auth = AuthTokens.basic(System.getenv("NEO4J_USER"), System.getenv("NEO4J_PASSWORD"));
        var config = Config.builder().withTelemetryDisabled(true).build();
        var driver = GraphDatabase.driver(System.getenv("NEO4J_URI"), auth, config);
        DebeziumEngine.create(Connect.class).using(settings()).notifying((events, committer) -> {
            write(driver, events);
            for (var event : events) committer.markProcessed(event);
            committer.markBatchFinished();
        }).using((isDone, message, error) -> {
            System.err.println(message);
            System.exit(1);
        }).build().run();
    }

    static void write(Driver driver, List<ChangeEvent<SourceRecord, SourceRecord>> events) {
        Map<Object, List<Object>> rows = new HashMap<>();
        Set<Object> gone = new HashSet<>();
        for (var event : events) {
            var id = ((Struct) event.value().key()).get("id");
            var after = ((Struct) event.value().value()).getStruct("after");
            if (after == null) {
                rows.remove(id);
                gone.add(id);
            } else {
                gone.remove(id);
                rows.put(id, after.schema().fields().stream().map(after::get).toList());
            }
        }
        var database = QueryConfig.builder().withDatabase("neo4j").build();
        if (!rows.isEmpty()) {
            driver.executableQuery(MERGE).withConfig(database).withParameters(Map.of("rows", rows.values())).execute();
        }
        if (!gone.isEmpty()) {
            driver.executableQuery(DELETE).withConfig(database).withParameters(Map.of("ids", gone)).execute();
        }
    }

    static Properties settings() {
        var url = URI.create(System.getenv("SOURCE_URL"));
        var settings = new Properties();
        settings.put("name", "rival");
        settings.put("topic.prefix", "rival");
        settings.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
        settings.put("offset.storage", "org.apache.kafka.connect.storage.FileOffsetBackingStore");
        settings.put("offset.storage.file.filename", "offsets");
        settings.put("database.hostname", url.getHost());
        settings.put("database.port", String.valueOf(url.getPort()));
        settings.put("database.user", url.getUserInfo().split(":")[0]);
        settings.put("database.password", url.getUserInfo().split(":")[1]);
        settings.put("database.dbname", url.getPath().substring(1));
        settings.put("plugin.name", "pgoutput");
        settings.put("slot.name", "rival");
        settings.put("publication.name", "rival");
        settings.put("snapshot.mode", "no_data");
        settings.put("tombstones.on.delete", "false");
        // The defaults are 500 ms and batches of 2,048.
        settings.put("poll.interval.ms", "50");
        settings.put("max.batch.size", "25000");
        settings.put("max.queue.size", "100000");
        return settings;
    }
}
