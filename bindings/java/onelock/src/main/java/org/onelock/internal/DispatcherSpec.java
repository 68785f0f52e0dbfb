package org.onelock.internal;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadFactory;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.DispatchEvent;
import org.onelock.JobHandlerFunction;

/** A dispatcher's settings. One that is 0 or null has the C library's default. */
public final class DispatcherSpec {
    public final Map<String, JobHandlerFunction> handlers = new LinkedHashMap<>();
    public final List<Consumer<DispatchEvent>> listeners = new ArrayList<>();
    public @Nullable ThreadFactory threadFactory;
    public @Nullable String name;
    public int minWorkers;
    public int maxWorkers;
    public long idleMs;
    public int prefetch;
    public int refillBelow;
    public long pollMs;
    public long maxBackoffMs;
    public int maxAttempts;
    public long retryMs;
    public long timeLimitMs;
    public long keepMs;
    public long keepFailedMs;
}
