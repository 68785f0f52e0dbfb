package org.onelock.spring;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.onelock.DispatchEvent;
import org.onelock.Status;

/** Keeps what an observer is told, as text. */
class Reports implements OnelockObserver {
    final List<String> all = new CopyOnWriteArrayList<>();

    @Override
    public void lockWaited(String template, Duration wait, Status outcome) {
        all.add("waited " + template + " " + outcome);
    }

    @Override
    public void lockReleased(String template, Duration held, boolean lost) {
        all.add((lost ? "lost " : "released ") + template);
    }

    @Override
    public void onceEnded(String template, Duration time, Status outcome, boolean ran) {
        all.add((ran ? "ran " : "skipped ") + template + " " + outcome);
    }

    @Override
    public void jobEvent(DispatchEvent event) {
        all.add(event.kind() + " " + event.type());
    }
}
