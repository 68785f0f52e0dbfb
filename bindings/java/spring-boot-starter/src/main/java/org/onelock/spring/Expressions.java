package org.onelock.spring;

import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.expression.BeanResolver;
import org.springframework.expression.ConstructorResolver;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.EvaluationException;
import org.springframework.expression.MethodResolver;
import org.springframework.expression.OperatorOverloader;
import org.springframework.expression.PropertyAccessor;
import org.springframework.expression.TypeComparator;
import org.springframework.expression.TypeConverter;
import org.springframework.expression.TypeLocator;
import org.springframework.expression.TypedValue;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.expression.spel.support.StandardTypeLocator;

/** Evaluates expressions on a call's arguments. All share one set of resolvers, which cache what they look up. */
final class Expressions {
    private final StandardEvaluationContext shared = new StandardEvaluationContext();
    private final BeanFactory beans;

    Expressions(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
        shared.setBeanResolver(new BeanFactoryResolver(beans));
        shared.setTypeLocator(new StandardTypeLocator(beans.getBeanClassLoader()));
    }

    /** Checks the expression, and returns the function from the arguments to its value. */
    Function<Object[], @Nullable Object> prepare(SpelExpression expression, Parameters parameters) {
        new ExpressionCheck(parameters, beans).check(expression.getAST());
        if (expression.getAST() instanceof VariableReference variable) {
            int index = parameters.indexOf(ExpressionCheck.nameOf(variable));
            return arguments -> arguments[index];
        }
        return arguments -> expression.getValue(new CallContext(shared, parameters, arguments));
    }

    /** Much cheaper to make than a StandardEvaluationContext. */
    private record CallContext(EvaluationContext shared, Parameters parameters, Object[] arguments)
            implements EvaluationContext {
        @Override
        public @Nullable Object lookupVariable(String name) {
            return arguments[parameters.indexOf(name)];
        }

        @Override
        public void setVariable(String name, @Nullable Object value) {
            throw new EvaluationException("an expression must not assign to #" + name);
        }

        @Override
        public boolean isAssignmentEnabled() {
            return false;
        }

        @Override
        public TypedValue getRootObject() {
            return TypedValue.NULL;
        }

        @Override
        public List<PropertyAccessor> getPropertyAccessors() {
            return shared.getPropertyAccessors();
        }

        @Override
        public List<ConstructorResolver> getConstructorResolvers() {
            return shared.getConstructorResolvers();
        }

        @Override
        public List<MethodResolver> getMethodResolvers() {
            return shared.getMethodResolvers();
        }

        @Override
        public @Nullable BeanResolver getBeanResolver() {
            return shared.getBeanResolver();
        }

        @Override
        public TypeLocator getTypeLocator() {
            return shared.getTypeLocator();
        }

        @Override
        public TypeConverter getTypeConverter() {
            return shared.getTypeConverter();
        }

        @Override
        public TypeComparator getTypeComparator() {
            return shared.getTypeComparator();
        }

        @Override
        public OperatorOverloader getOperatorOverloader() {
            return shared.getOperatorOverloader();
        }
    }
}
