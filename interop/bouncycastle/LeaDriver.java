import java.util.Arrays;
import java.util.HexFormat;
import java.util.Scanner;
import org.bouncycastle.crypto.engines.LEAEngine;
import org.bouncycastle.crypto.modes.GCMBlockCipher;
import org.bouncycastle.crypto.params.AEADParameters;
import org.bouncycastle.crypto.params.KeyParameter;

/** Bouncy Castle's side of lea_bouncycastle_test.go. It answers each line KEY NONCE DATA TEXT with the sealed text. */
public class LeaDriver {
    public static void main(String[] args) throws Exception {
        var hex = HexFormat.of();
        for (var input = new Scanner(System.in); input.hasNextLine(); ) {
            byte[][] fields = Arrays.stream(input.nextLine().split(" ", -1)).map(hex::parseHex).toArray(byte[][]::new);
            var gcm = new GCMBlockCipher(new LEAEngine());
            gcm.init(true, new AEADParameters(new KeyParameter(fields[0]), 128, fields[1], fields[2]));
            byte[] text = fields[3], sealed = new byte[gcm.getOutputSize(text.length)];
            gcm.doFinal(sealed, gcm.processBytes(text, 0, text.length, sealed, 0));
            System.out.println(hex.formatHex(sealed));
        }
    }
}
