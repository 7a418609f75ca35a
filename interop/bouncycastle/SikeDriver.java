import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.SecureRandom;
import java.util.HexFormat;
import org.bouncycastle.pqc.crypto.sike.*;

/**
 * Bouncy Castle's side of sike_bouncycastle_test.go. It answers each line of standard input
 * with one line. Byte strings are hexadecimal.
 *
 * <pre>
 * generate SET                        PUBLIC PRIVATE
 * encapsulate SET PUBLIC              SECRET CIPHERTEXT
 * decapsulate SET PRIVATE CIPHERTEXT  SECRET
 * </pre>
 */
public class SikeDriver {
    private static final HexFormat HEX = HexFormat.of();
    private static final SecureRandom RANDOM = new SecureRandom();

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(answer(line.split(" ")));
        }
    }

    private static String answer(String[] words) throws ReflectiveOperationException {
        var set = (SIKEParameters) SIKEParameters.class.getField(words[1]).get(null);
        switch (words[0]) {
            case "generate": {
                var generator = new SIKEKeyPairGenerator();
                generator.init(new SIKEKeyGenerationParameters(RANDOM, set));
                var pair = generator.generateKeyPair();
                return HEX.formatHex(((SIKEPublicKeyParameters) pair.getPublic()).getEncoded())
                        + " " + HEX.formatHex(((SIKEPrivateKeyParameters) pair.getPrivate()).getEncoded());
            }
            case "encapsulate": {
                var key = new SIKEPublicKeyParameters(set, HEX.parseHex(words[2]));
                var sent = new SIKEKEMGenerator(RANDOM).generateEncapsulated(key);
                return HEX.formatHex(sent.getSecret()) + " " + HEX.formatHex(sent.getEncapsulation());
            }
            case "decapsulate": {
                var key = new SIKEPrivateKeyParameters(set, HEX.parseHex(words[2]));
                return HEX.formatHex(new SIKEKEMExtractor(key).extractSecret(HEX.parseHex(words[3])));
            }
            default:
                throw new IllegalArgumentException("unknown request " + words[0]);
        }
    }
}
