import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.SecureRandom;
import java.util.HexFormat;
import org.bouncycastle.crypto.AsymmetricCipherKeyPair;
import org.bouncycastle.pqc.crypto.StateAwareMessageSigner;
import org.bouncycastle.pqc.crypto.xmss.*;
import org.bouncycastle.util.Encodable;
import org.bouncycastle.util.Pack;

/**
 * Bouncy Castle's side of xmss_bouncycastle_test.go, in the manner of SikeDriver. FAMILY is xmss or
 * xmssmt. SET is the four bytes with which a public key begins, and sign makes a new key.
 *
 * <pre>
 * sign FAMILY SET COUNT MESSAGE             PUBLIC SIGNATURE...
 * verify FAMILY PUBLIC MESSAGE SIGNATURE    01 or 00
 * </pre>
 */
public class XmssDriver {
    private static final HexFormat HEX = HexFormat.of();

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(answer(line.split(" ")));
        }
    }

    private static String answer(String[] words) throws Exception {
        boolean multi = words[1].equals("xmssmt");
        byte[] key = HEX.parseHex(words[2]);
        int set = Pack.bigEndianToInt(key, 0);
        StateAwareMessageSigner signer = multi ? new XMSSMTSigner() : new XMSSSigner();
        if (words[0].equals("verify")) {
            signer.init(false, multi
                    ? new XMSSMTPublicKeyParameters.Builder(XMSSMTParameters.lookupByOID(set)).withPublicKey(key).build()
                    : new XMSSPublicKeyParameters.Builder(XMSSParameters.lookupByOID(set)).withPublicKey(key).build());
            return signer.verifySignature(HEX.parseHex(words[3]), HEX.parseHex(words[4])) ? "01" : "00";
        }
        var pair = generate(multi, set);
        var reply = new StringBuilder(HEX.formatHex(((Encodable) pair.getPublic()).getEncoded()));
        signer.init(true, pair.getPrivate());
        for (int i = Integer.parseInt(words[3]); i > 0; i--) {
            reply.append(" ").append(HEX.formatHex(signer.generateSignature(HEX.parseHex(words[4]))));
        }
        return reply.toString();
    }

    private static AsymmetricCipherKeyPair generate(boolean multi, int set) {
        if (multi) {
            var generator = new XMSSMTKeyPairGenerator();
            generator.init(new XMSSMTKeyGenerationParameters(XMSSMTParameters.lookupByOID(set), new SecureRandom()));
            return generator.generateKeyPair();
        }
        var generator = new XMSSKeyPairGenerator();
        generator.init(new XMSSKeyGenerationParameters(XMSSParameters.lookupByOID(set), new SecureRandom()));
        return generator.generateKeyPair();
    }
}
