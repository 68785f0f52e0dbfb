package org.onelock.spring;

import java.io.IOException;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.json.JsonMapper;

/** JSON with Jackson 3, the default of Spring Boot 4. */
record Jackson3Json(JsonMapper mapper) implements Json {
    static @Nullable Json ofBean(BeanFactory beans) {
        JsonMapper mapper = beans.getBeanProvider(JsonMapper.class).getIfUnique();
        return mapper != null ? new Jackson3Json(mapper) : null;
    }

    static Json withDefaults() {
        return new Jackson3Json(JsonMapper.builder().findAndAddModules().build());
    }

    @Override
    public byte[] write(@Nullable Object value, Type type) throws IOException {
        // A container needs its declared type, or its elements would lose their type ids.
        JavaType declared = mapper.constructType(type);
        try {
            return (declared.isContainerType() ? mapper.writerFor(declared) : mapper.writer()).writeValueAsBytes(value);
        } catch (JacksonException failure) {
            throw new IOException(failure.getMessage(), failure);
        }
    }

    @Override
    public @Nullable Object read(byte[] bytes, Type type) throws IOException {
        try {
            return mapper.readValue(bytes, mapper.constructType(type));
        } catch (JacksonException failure) {
            throw new IOException(failure.getMessage(), failure);
        }
    }
}
