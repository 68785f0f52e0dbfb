package org.onelock.spring;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.util.function.SingletonSupplier;

/** Calls the {@link OnelockObserver} beans. */
final class Observers {
    private static final Log LOG = LogFactory.getLog(Observers.class);

    private final Supplier<List<OnelockObserver>> observers;

    /** They are looked up at first use, so that an observer may depend on any bean. */
    Observers(ObjectProvider<OnelockObserver> provider) {
        observers = SingletonSupplier.of(() -> provider.orderedStream().toList());
    }

    /** Looks the beans up, which Spring does not allow once the shutdown has begun. */
    void load() {
        observers.get();
    }

    /** It never throws, because that could leave a lock held. */
    void tell(Consumer<OnelockObserver> report) {
        List<OnelockObserver> all;
        try {
            all = observers.get();
        } catch (RuntimeException failure) {
            LOG.warn("The OnelockObserver beans are not available", failure);
            return;
        }
        for (OnelockObserver observer : all) {
            try {
                report.accept(observer);
            } catch (RuntimeException | Error failure) {
                LOG.warn("An OnelockObserver failed", failure);
            }
        }
    }
}
