import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses what a managed service would. The end of a topic's name prefix says which service. */
public class FewSettingsPolicy implements CreateTopicPolicy {
    private static final Set<String> MSK_SERVERLESS = Set.of(
        "cleanup.policy", "compression.type", "max.message.bytes", "message.timestamp.difference.max.ms",
        "message.timestamp.type", "retention.bytes", "retention.ms");

    @Override
    public void validate(RequestMetadata request) {
        String topic = request.topic();
        request.configs().forEach((key, value) -> {
            boolean small = key.equals("segment.bytes") && Long.parseLong(value) < 50 << 20;
            if (topic.contains("-confluent.") && (small || key.equals("min.cleanable.dirty.ratio"))
                || topic.contains("-serverless.") && !MSK_SERVERLESS.contains(key)
                || topic.contains("-uncompacted.") && value.contains("compact")) {
                throw new PolicyViolationException(key + "=" + value + " is not allowed");
            }
        });
        if (topic.contains("-single.") && request.replicationFactor() > 1) {
            throw new PolicyViolationException("only one replica is allowed");
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
