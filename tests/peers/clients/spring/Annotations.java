import com.baomidou.lock.annotation.Lock4j;
import com.baomidou.lock.executor.RedisTemplateLockExecutor;
import com.baomidou.lock.executor.RedissonLockExecutor;
import com.baomidou.lock.spring.boot.autoconfigure.LockAutoConfiguration;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.onelock.spring.OnelockAutoConfiguration;
import org.onelock.spring.WithLock;
import org.redisson.Redisson;
import org.redisson.config.Config;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.support.GenericApplicationContext;

/** A bean with one annotated method, in an application that has only that annotation's configuration. */
final class Annotations {
    static class WithLockBean {
        @WithLock("#{#key}")
        public void run(String key, Runnable work) {
            work.run();
        }
    }

    static class Lock4jBean {
        /** Without `expire` it renews, and on RedisTemplate that starts a thread for each call. */
        @Lock4j(keys = "#key", expire = 30_000)
        public void run(String key, Runnable work) {
            work.run();
        }
    }

    private Annotations() {}

    static Function<String, CriticalSection> withLock(String url) {
        return sections(application(OnelockAutoConfiguration.class, WithLockBean.class)
                .properties("onelock.url=" + url).run().getBean(WithLockBean.class)::run);
    }

    static Function<String, CriticalSection> lock4jOnRedisson(String address) {
        Config config = new Config();
        config.useSingleServer().setAddress("redis://" + address);
        return lock4j(application().initializers((GenericApplicationContext context) -> context.registerBean(
                RedissonLockExecutor.class, () -> new RedissonLockExecutor(Redisson.create(config)))));
    }

    static Function<String, CriticalSection> lock4jOnRedisTemplate(String address) {
        return lock4j(application(RedisAutoConfiguration.class, RedisTemplateLockExecutor.class)
                .properties("spring.data.redis.url=redis://" + address));
    }

    private static Function<String, CriticalSection> lock4j(SpringApplicationBuilder application) {
        application.sources(LockAutoConfiguration.class, Lock4jBean.class);
        return sections(application.run().getBean(Lock4jBean.class)::run);
    }

    private static SpringApplicationBuilder application(Class<?>... sources) {
        return new SpringApplicationBuilder(AopAutoConfiguration.class).sources(sources).bannerMode(Banner.Mode.OFF);
    }

    private static Function<String, CriticalSection> sections(BiConsumer<String, Runnable> method) {
        return key -> work -> method.accept(key, work);
    }
}
