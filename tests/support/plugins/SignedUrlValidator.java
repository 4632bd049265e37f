import java.net.URI;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Takes MSK's tokens, which are signed URLs. It checks key id, region and expiry, but not the signature. */
public class SignedUrlValidator implements AuthenticateCallbackHandler {
    private static final DateTimeFormatter SIGNED_AT = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX");

    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
        implements OAuthBearerToken {}

    @Override
    public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
        if (!(callbacks[0] instanceof OAuthBearerValidatorCallback check)) {
            throw new UnsupportedCallbackException(callbacks[0]);
        }
        URI url = URI.create(new String(Base64.getUrlDecoder().decode(check.tokenValue())));
        Map<String, String> query = Arrays.stream(url.getQuery().split("&"))
            .map(pair -> pair.split("=", 2))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
        Instant signed = SIGNED_AT.parse(query.get("X-Amz-Date"), Instant::from);
        Instant expiry = signed.plusSeconds(Long.parseLong(query.get("X-Amz-Expires")));
        boolean known = query.get("X-Amz-Credential").matches("KNOWNKEY/\\d+/eu-west-1/kafka-cluster/.*");
        if (known && expiry.isAfter(Instant.now())) {
            check.token(new Token(check.tokenValue(), Set.of(), expiry.toEpochMilli(), "known", null));
        } else {
            check.error("invalid_token", null, null);
        }
    }

    @Override
    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {}

    @Override
    public void close() {}
}
