package org.onelock.spring;

import java.util.Map;
import java.util.concurrent.ThreadFactory;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.onelock.DispatchEvent;
import org.onelock.Dispatcher;
import org.onelock.Onelock;
import org.onelock.OnelockException;
import org.onelock.Status;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.SmartLifecycle;
import org.springframework.core.env.Environment;
import org.springframework.core.task.VirtualThreadTaskExecutor;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Runs one dispatcher for all {@link JobHandler} methods. It starts after the other beans, and stops before them. */
final class JobDispatch implements SmartLifecycle, SmartInitializingSingleton {
    private static final Log LOG = LogFactory.getLog(JobHandler.class);

    private final Onelock store;
    private final Services services;
    private final OnelockProperties.JobSettings settings;
    private final ConfigurableListableBeanFactory beans;
    private final Environment environment;
    private volatile Map<String, JobMethod> handlers = Map.of();
    private volatile @Nullable Dispatcher dispatcher;

    JobDispatch(Onelock store, Services services, ConfigurableListableBeanFactory beans, Environment environment) {
        this.store = store;
        this.services = services;
        this.settings = services.properties().jobs();
        this.beans = beans;
        this.environment = environment;
    }

    @Override
    public void afterSingletonsInstantiated() {
        handlers = JobMethods.find(beans, environment, services.json());
    }

    @Override
    public void start() {
        if (handlers.isEmpty() || !settings.dispatch()) {
            return;
        }
        if (store.name().startsWith("memory:")) {
            LOG.warn("memory:// has no jobs, so the handlers of " + handlers.keySet() + " will not run. To run them, "
                    + "set onelock.jobs.url to a file://, mysql:// or postgres:// URL");
            return;
        }
        try {
            dispatcher = describe().start();
        } catch (OnelockException failure) {
            throw failure.status() != Status.UNSUPPORTED ? failure : new IllegalStateException(
                    "@JobHandler needs a store with jobs: set onelock.jobs.url. " + failure.getMessage());
        }
    }

    private Dispatcher.Builder describe() {
        Dispatcher.Builder builder = store.jobs().dispatcher().workers(settings.workers())
                .maxAttempts(settings.maxAttempts()).retryDelay(settings.retryDelay())
                .pollInterval(settings.pollInterval()).threadFactory(threadFactory()).listener(this::report);
        if (settings.name() != null) {
            builder.name(settings.name());
        }
        if (settings.timeLimit() != null) {
            builder.timeLimit(settings.timeLimit());
        }
        handlers.forEach((type, method) -> builder.handle(type, method::handle));
        return builder;
    }

    private ThreadFactory threadFactory() {
        boolean virtual = Runtime.version().feature() >= 21
                && environment.getProperty("spring.threads.virtual.enabled", Boolean.class, false);
        ThreadFactory threads = virtual ? new VirtualThreadTaskExecutor("onelock-job-").getVirtualThreadFactory()
                : new CustomizableThreadFactory("onelock-job-");
        return task -> {
            Thread thread = threads.newThread(task);
            thread.setContextClassLoader(beans.getBeanClassLoader());
            return thread;
        };
    }

    private void report(DispatchEvent event) {
        services.observers().tell(observer -> observer.jobEvent(event));
    }

    /** It does not block, so that Spring stops the other beans of this phase meanwhile, and can limit the wait. */
    @Override
    public void stop(Runnable stopped) {
        Dispatcher running = dispatcher;
        dispatcher = null;
        if (running == null) {
            stopped.run();
        } else {
            running.stopAsync(settings.grace()).whenComplete((nothing, logged) -> stopped.run());
        }
    }

    @Override
    public void stop() {
        Dispatcher running = dispatcher;
        dispatcher = null;
        if (running != null) {
            running.stop(settings.grace());
        }
    }

    @Override
    public boolean isRunning() {
        return dispatcher != null;
    }
}
