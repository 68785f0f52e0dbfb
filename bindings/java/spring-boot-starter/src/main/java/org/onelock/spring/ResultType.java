package org.onelock.spring;

import java.lang.reflect.GenericArrayType;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.Arrays;
import java.util.Optional;
import org.springframework.core.ResolvableType;

/** The type of a run-once result. An Optional is kept as its value or as null, which any language can read. */
record ResultType(Type valueType, boolean optional) {
    ResultType(Type type) {
        this(isOptional(type) ? ResolvableType.forType(type).getGeneric(0).getType() : type, isOptional(type));
        Class<?> raw = ResolvableType.forType(valueType).toClass();
        if (raw == Object.class || hasVariable(valueType)) {
            throw new IllegalArgumentException("duplicates get the result from JSON, but " + type.getTypeName()
                    + " does not say which class to read it as: declare the result's own type");
        }
        if (Classes.isSubtypeOfAny(raw, ReturnTypes.HTTP_ENTITY)) {
            throw new IllegalArgumentException("duplicates get the result from JSON, and a " + raw.getSimpleName()
                    + " cannot be read from that: return its body");
        }
    }

    private static boolean isOptional(Type type) {
        return ResolvableType.forType(type).toClass() == Optional.class;
    }

    private static boolean hasVariable(Type type) {
        if (type instanceof ParameterizedType generic) {
            return Arrays.stream(generic.getActualTypeArguments()).anyMatch(ResultType::hasVariable);
        }
        if (type instanceof WildcardType wildcard) {
            return hasVariable(wildcard.getUpperBounds()[0]);
        }
        return type instanceof GenericArrayType array ? hasVariable(array.getGenericComponentType())
                : type instanceof TypeVariable<?>;
    }

    boolean isVoid() {
        return valueType == void.class || valueType == Void.class;
    }
}
