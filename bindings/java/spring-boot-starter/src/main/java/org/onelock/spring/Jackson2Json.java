package org.onelock.spring;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import java.io.IOException;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;

/** JSON with Jackson 2, the default of Spring Boot 3. */
record Jackson2Json(ObjectMapper mapper) implements Json {
    static @Nullable Json ofBean(BeanFactory beans) {
        ObjectMapper mapper = beans.getBeanProvider(ObjectMapper.class).getIfUnique();
        // The mappers for XML and other formats are subclasses.
        return mapper != null && "JSON".equals(mapper.getFactory().getFormatName()) ? new Jackson2Json(mapper) : null;
    }

    static Json withDefaults() {
        return new Jackson2Json(new ObjectMapper().findAndRegisterModules()
                .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
                .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES));
    }

    @Override
    public byte[] write(@Nullable Object value, Type type) throws IOException {
        // A container needs its declared type, or its elements would lose their type ids.
        JavaType declared = mapper.constructType(type);
        return (declared.isContainerType() ? mapper.writerFor(declared) : mapper.writer()).writeValueAsBytes(value);
    }

    @Override
    public @Nullable Object read(byte[] bytes, Type type) throws IOException {
        return mapper.readValue(bytes, mapper.constructType(type));
    }
}
