import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Function;

/** Speaks the protocol of ../README.md for one of the clients. */
final class Peer {
    private record Tally(long all, long inWindow, long worst) {
        Tally plus(Tally other) {
            return new Tally(all + other.all, inWindow + other.inWindow, Math.max(worst, other.worst));
        }
    }

    private final Function<String, ? extends CriticalSection> client;
    private final Map<String, Mutex> mutexes = new HashMap<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    private Peer(Function<String, ? extends CriticalSection> client) {
        this.client = client;
    }

    /** Exits outright, since the clients' threads would keep the JVM alive. */
    public static void main(String[] arguments) {
        try {
            new Peer(Clients.open(arguments[0], arguments[1])).serve();
            System.exit(0);
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private void serve() throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            System.out.println(handle(line.split(" ")));
        }
    }

    private String handle(String[] words) throws Exception {
        return switch (words[0]) {
            case "try" -> mutex(words[1]).tryLock() ? "held" : "busy";
            case "lock" -> {
                mutex(words[1]).lock();
                yield "held";
            }
            case "unlock" -> {
                mutex(words[1]).unlock();
                yield "free";
            }
            case "spread" -> run(words, thread -> words[1] + ":" + thread, () -> {});
            case "contend" -> run(words, thread -> words[1], adder(Long.parseLong(words[5]), words[6]));
            default -> throw new IllegalArgumentException("no such request: " + words[0]);
        };
    }

    private Mutex mutex(String key) {
        return mutexes.computeIfAbsent(key, client.andThen(Mutex.class::cast));
    }

    private String run(String[] words, Function<Integer, String> keyOf, Runnable work) throws Exception {
        List<Callable<Tally>> loops = new ArrayList<>();
        for (int thread = 0; thread < Integer.parseInt(words[2]); thread++) {
            CriticalSection section = client.apply(keyOf.apply(thread));
            loops.add(() -> loop(section, Long.parseLong(words[3]), Long.parseLong(words[4]), work));
        }
        Tally sum = new Tally(0, 0, 0);
        for (Future<Tally> tally : threads.invokeAll(loops)) {
            sum = sum.plus(tally.get());
        }
        return sum.all + " " + sum.inWindow + " " + sum.worst;
    }

    private static Tally loop(CriticalSection section, long from, long until, Runnable work) throws Exception {
        Tally tally = new Tally(0, 0, 0);
        long[] lastGrant = {0};
        Runnable timedWork = () -> {
            lastGrant[0] = now();
            work.run();
        };
        for (long asked = now(); asked < until; asked = now()) {
            section.run(timedWork);
            long granted = lastGrant[0];
            boolean counts = granted >= from;
            tally = tally.plus(new Tally(1, counts && granted < until ? 1 : 0, counts ? granted - asked : 0));
        }
        return tally;
    }

    private static Runnable adder(long work, String path) throws IOException {
        try (var file = FileChannel.open(Path.of(path), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            LongBuffer counter =
                    file.map(FileChannel.MapMode.READ_WRITE, 0, 8).order(ByteOrder.nativeOrder()).asLongBuffer();
            return () -> {
                long seen = counter.get(0);
                for (long done = now() + work; now() < done; ) {
                    Thread.onSpinWait();
                }
                counter.put(0, seen + 1);
            };
        }
    }

    private static long now() {
        Instant now = Instant.now();
        return now.getEpochSecond() * 1_000_000 + now.getNano() / 1000;
    }
}
