package org.onelock.spring.metrics;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.onelock.DispatchEvent;
import org.onelock.JobCounts;
import org.onelock.StoreUnavailableException;
import static org.assertj.core.api.Assertions.assertThat;
import static org.onelock.testing.Wait.eventually;

class QueueMetersTest {
    private static final List<JobCounts> THREE_DUE =
            List.of(new JobCounts("mail", false, 3, 0, 0, 0, 0, 0, Duration.ofSeconds(7)));

    private final MeterRegistry registry = new SimpleMeterRegistry();
    private final AtomicReference<CompletableFuture<List<JobCounts>>> answer =
            new AtomicReference<>(CompletableFuture.completedFuture(THREE_DUE));

    private double oldestWait() {
        return registry.get("onelock.jobs.oldest.wait").gauge().value();
    }

    @Test
    void aScrapeGetsTheLastReadWithoutWaiting() {
        try (QueueMeters meters = new QueueMeters(() -> answer.get().join(), registry, Duration.ofMillis(5))) {
            meters.jobEvent(new DispatchEvent(DispatchEvent.Kind.STARTED, null, 0, "", Duration.ZERO));
            eventually(() -> registry.find("onelock.jobs.oldest.wait").gauge() != null);

            CompletableFuture<List<JobCounts>> slow = new CompletableFuture<>();
            answer.set(slow);
            eventually(() -> slow.getNumberOfDependents() > 0);
            assertThat(oldestWait()).isEqualTo(7);

            slow.completeExceptionally(new StoreUnavailableException("no answer"));
            eventually(() -> Double.isNaN(oldestWait()));

            answer.set(CompletableFuture.completedFuture(List.of()));
            eventually(() -> oldestWait() == 0);
        }
    }
}
