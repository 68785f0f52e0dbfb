package org.onelock.spring;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.Assign;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.FunctionReference;
import org.springframework.expression.spel.ast.Indexer;
import org.springframework.expression.spel.ast.InlineMap;
import org.springframework.expression.spel.ast.MethodReference;
import org.springframework.expression.spel.ast.Projection;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.Selection;
import org.springframework.expression.spel.ast.VariableReference;

/** Finds the mistakes in a template that need no call to be seen. */
record ExpressionCheck(Parameters parameters, BeanFactory beans) {
    private static final Pattern BARE_VARIABLE = Pattern.compile("#\\p{javaJavaIdentifierStart}[\\p{L}\\w.]*");
    private static final Pattern BRACES = Pattern.compile("\\{((\\w+)[\\w.]*)}");

    /** Text that was meant as an expression would give all calls the same key. */
    static void checkLiteral(String text, Parameters parameters) {
        Matcher variable = BARE_VARIABLE.matcher(text);
        if (variable.find()) {
            throw new IllegalArgumentException(variable.group() + " is plain text here, so all calls would have the "
                    + "same key: write #{" + variable.group() + "}, or #{'#'} for the character");
        }
        for (Matcher braces = BRACES.matcher(text); braces.find(); ) {
            if (parameters.has(braces.group(2))) {
                throw new IllegalArgumentException(braces.group() + " is plain text here, so all calls would have "
                        + "the same key: write #{#" + braces.group(1) + "}");
            }
        }
    }

    static String nameOf(SpelNode reference) {
        return reference.toStringAST().substring(1);
    }

    void check(SpelNode root) {
        check(root, false, false);
    }

    /** In a projection or a selection, a bare name is a property of the element. */
    private void check(SpelNode node, boolean hasTarget, boolean hasElement) {
        if (node instanceof VariableReference && !(hasElement && nameOf(node).equals("this"))) {
            parameters.indexOf(nameOf(node));
        } else if (node instanceof BeanReference && !beans.containsBean(nameOf(node).replace("'", ""))) {
            throw new IllegalArgumentException("there is no bean " + node.toStringAST());
        } else if (node instanceof FunctionReference || node instanceof Assign) {
            throw new IllegalArgumentException(node.toStringAST() + " is a function or an assignment, which a key "
                    + "cannot have: call a bean, as in @keys.of(#id)");
        } else if (node instanceof PropertyOrFieldReference && !hasTarget && !hasElement) {
            throw new IllegalArgumentException(
                    node.toStringAST() + " is not a variable: write #" + node.toStringAST() + " for a parameter");
        } else if (node instanceof MethodReference && !hasTarget && !hasElement) {
            throw new IllegalArgumentException(
                    node.toStringAST() + " has no object: call it on a parameter, or on a bean as in @keys.of(#id)");
        } else if (node instanceof CompoundExpression) {
            checkProperties(node);
        }
        for (int i = 0; i < node.getChildCount(); i++) {
            // A bare name is also allowed as the key of a map.
            boolean target = node instanceof CompoundExpression && i > 0 || node instanceof Indexer
                    || node instanceof InlineMap;
            check(node.getChild(i), target, hasElement || node instanceof Projection || node instanceof Selection);
        }
    }

    /** Follows #a.b.c while the declared classes are concrete. An abstract type may have it in its subclasses. */
    private void checkProperties(SpelNode path) {
        SpelNode first = path.getChild(0);
        if (!(first instanceof VariableReference) || !parameters.has(nameOf(first))) {
            return;
        }
        Class<?> type = parameters.typeOf(nameOf(first));
        for (int i = 1; i < path.getChildCount() && path.getChild(i) instanceof PropertyOrFieldReference step; i++) {
            if (type == Object.class || type == Optional.class || Modifier.isAbstract(type.getModifiers())) {
                return;
            }
            type = propertyType(type, step.getName());
        }
    }

    private static Class<?> propertyType(Class<?> type, String name) {
        for (Method method : type.getMethods()) {
            if (method.getParameterCount() == 0 && !method.isBridge() && isGetter(method, name)) {
                return method.getReturnType();
            }
        }
        // A public class has bridge methods for those that it inherits from a class that is not public.
        if (Arrays.stream(type.getMethods()).anyMatch(method -> isGetter(method, name))) {
            return Object.class;
        }
        try {
            return type.getField(name).getType();
        } catch (NoSuchFieldException absent) {
            throw new IllegalArgumentException(type.getName() + " has no public property " + name);
        }
    }

    private static boolean isGetter(Method method, String name) {
        return Stream.of("", "get", "is").anyMatch(prefix -> method.getName().equalsIgnoreCase(prefix + name));
    }
}
