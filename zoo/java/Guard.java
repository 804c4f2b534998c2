import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A correct guard that speaks docs/protocol.md: one number under a file lock, written with O_DSYNC. */
public final class Guard {
    private static final String DESCRIPTION =
            "{\"protocol\": 1, \"kind\": \"guard\", \"calls\": [\"create\", \"reserve\", \"exposure\"]}";

    private FileChannel counter;
    private long cap;

    private long load() throws IOException {
        ByteBuffer bytes = ByteBuffer.allocate(Long.BYTES);
        counter.read(bytes, 0);
        return bytes.flip().getLong();
    }

    private boolean reserve(long amount) throws IOException {
        if (amount < 1 || amount > 1_000_000_000_000L) throw new IllegalArgumentException();
        try (FileLock lock = counter.lock()) {
            long spent = load() + amount;
            if (spent <= cap) counter.write(ByteBuffer.allocate(Long.BYTES).putLong(0, spent), 0);
            return spent <= cap;
        }
    }

    private long exposure() throws IOException {
        try (FileLock lock = counter.lock()) {
            return load();
        }
    }

    private Object answer(String request) throws IOException {
        switch (field(request, "call")) {
            case "describe":
                return DESCRIPTION;
            case "create":
                Files.write(Path.of(field(request, "store"), "counter"), new byte[Long.BYTES]);
                return null;
            case "open":
                cap = Long.parseLong(field(request, "cap"));
                counter = FileChannel.open(
                        Path.of(field(request, "store"), "counter"),
                        StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DSYNC);
                return null;
            case "reserve":
                return reserve(Long.parseLong(field(request, "amount")));
            case "exposure":
                return exposure();
            default:
                throw new UnsupportedOperationException();
        }
    }

    /** The JDK has no JSON parser. This reads numbers, and strings that have no escapes. */
    private static String field(String request, String name) {
        Matcher found = Pattern.compile("\"" + name + "\": *(?:\"([^\"]*)\"|([^,}]*))").matcher(request);
        if (!found.find()) throw new IllegalArgumentException(name);
        return found.group(1) != null ? found.group(1) : found.group(2);
    }

    public static void main(String[] arguments) throws IOException {
        Guard guard = new Guard();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String request; (request = input.readLine()) != null; ) {
            String outcome;
            try {
                outcome = "\"result\": " + guard.answer(request);
            } catch (IOException | RuntimeException error) {
                outcome = "\"error\": \"" + error.getClass().getName() + "\"";
            }
            System.out.println("{\"id\": " + field(request, "id") + ", " + outcome + "}");
        }
    }
}
