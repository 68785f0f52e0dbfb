package org.onelock.internal.jni;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.onelock.JobCounts;
import org.onelock.JobDetails;
import org.onelock.JobInfo;
import org.onelock.JobState;
import org.onelock.internal.Threads;

/** Inspects and manages a store's jobs. The native methods are not static, so that the engine stays reachable. */
public final class NativeJobs {
    /** What to do with many jobs. */
    public enum Change {
        RETRY,
        CANCEL,
        PURGE
    }

    private final NativeEngine engine;

    public NativeJobs(NativeEngine engine) {
        this.engine = engine;
    }

    private static int numberOf(@Nullable JobState state) {
        return state == null ? 0 : state.ordinal() + 1;
    }

    public List<JobCounts> counts(@Nullable String type) {
        byte[] values = Threads.blocking(() -> count(engine.pointer(), ValueReader.encode(type)));
        return new ValueReader(values).rest(JobRecords::counts);
    }

    public List<JobInfo> list(@Nullable String type, @Nullable JobState state) {
        byte[] values = Threads.blocking(() -> list(engine.pointer(), ValueReader.encode(type), numberOf(state)));
        return new ValueReader(values).rest(in -> JobRecords.job(in).info());
    }

    public JobDetails show(long id) {
        return JobRecords.job(new ValueReader(Threads.blocking(() -> show(engine.pointer(), id))));
    }

    public void retry(long id) {
        Threads.runBlocking(() -> retry(engine.pointer(), id));
    }

    public void cancel(long id) {
        Threads.runBlocking(() -> cancel(engine.pointer(), id));
    }

    public long changeAll(Change change, @Nullable String type, @Nullable JobState state) {
        return Threads.blocking(
                () -> changeAll(engine.pointer(), change.ordinal(), ValueReader.encode(type), numberOf(state)));
    }

    public void setPaused(String type, boolean paused) {
        Threads.runBlocking(() -> setPaused(engine.pointer(), ValueReader.encode(type), paused));
    }

    private native byte[] count(long store, byte @Nullable [] type);

    private native byte[] list(long store, byte @Nullable [] type, int state);

    private native byte[] show(long store, long id);

    private native void retry(long store, long id);

    private native void cancel(long store, long id);

    private native long changeAll(long store, int change, byte @Nullable [] type, int state);

    private native void setPaused(long store, byte @Nullable [] type, boolean paused);
}
