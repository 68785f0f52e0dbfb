package org.onelock.spring;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.onelock.Onelock;
import org.springframework.core.env.Environment;
import org.springframework.util.StringUtils;

/** Opens stores with the application's properties. */
final class Stores {
    /** The core reads these as system properties. */
    private static final List<String> NATIVE_PROPERTIES = List.of("onelock.library.path", "onelock.native.tmpdir");

    private Stores() {
    }

    /** There is no default store, because the host's own would not exclude the application's other instances. */
    static Onelock open(@Nullable String url, OnelockProperties properties, Environment environment) {
        if (!StringUtils.hasText(url)) {
            throw new IllegalStateException("the property onelock.url is not set: give it the URL of the store that "
                    + "all instances share, such as redis://localhost, or memory:// in a test");
        }
        for (String name : NATIVE_PROPERTIES) {
            String value = environment.getProperty(name);
            if (StringUtils.hasText(value)) {
                System.setProperty(name, value);
            }
        }
        Onelock.Builder builder = Onelock.builder(url);
        if (properties.lease() != null) {
            builder.lease(properties.lease());
        }
        if (properties.timeout() != null) {
            builder.timeout(properties.timeout());
        }
        return builder.open();
    }
}
