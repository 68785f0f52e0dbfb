package org.onelock.spring;

import java.io.IOException;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.ClassUtils;

/** JSON with the application's version of Jackson. */
interface Json {
    byte[] write(@Nullable Object value, Type type) throws IOException;

    @Nullable Object read(byte[] bytes, Type type) throws IOException;

    /** Prefers the application's mapper, which has its modules and settings, and then the newer Jackson. */
    static Json find(ConfigurableListableBeanFactory beans) {
        ClassLoader loader = beans.getBeanClassLoader();
        boolean has3 = ClassUtils.isPresent("tools.jackson.databind.json.JsonMapper", loader);
        boolean has2 = ClassUtils.isPresent("com.fasterxml.jackson.databind.json.JsonMapper", loader);
        Json json = has3 ? Jackson3Json.ofBean(beans) : null;
        if (json == null && has2) {
            json = Jackson2Json.ofBean(beans);
        }
        if (json == null && !has3 && !has2) {
            throw new IllegalStateException("run-once results and job payloads are JSON, which needs Jackson: add "
                    + "the dependency spring-boot-starter-json, or spring-boot-starter-jackson on Spring Boot 4");
        }
        return json != null ? json : has3 ? Jackson3Json.withDefaults() : Jackson2Json.withDefaults();
    }
}
