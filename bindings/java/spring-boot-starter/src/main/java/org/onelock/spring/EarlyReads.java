package org.onelock.spring;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/** Reports a lock that is taken too late: its work may see data from before the previous holder's commit. */
final class EarlyReads {
    private static final Log LOG = LogFactory.getLog(WithLock.class);
    private static final boolean JDBC_PRESENT = ClassUtils.isPresent(
            "org.springframework.jdbc.datasource.ConnectionHolder", EarlyReads.class.getClassLoader());
    private static final Set<String> JPA_HOLDER = Set.of("org.springframework.orm.jpa.EntityManagerHolder");
    private static final String MYBATIS_HOLDER = "org.mybatis.spring.SqlSessionHolder";

    private final OnelockProperties.ReadBeforeLock policy;
    private final Set<String> warned = ConcurrentHashMap.newKeySet();
    /** Asking a connection for its isolation level may be a request to the database. */
    private final Map<Object, Integer> defaultIsolation = new ConcurrentHashMap<>();

    EarlyReads(OnelockProperties.ReadBeforeLock policy) {
        this.policy = policy;
    }

    void check(Call call, String template) {
        if (!Transactions.PRESENT || policy == OnelockProperties.ReadBeforeLock.IGNORE
                || call.suspendsTransaction() && Transactions.isActive() || warned.contains(call.site())) {
            return;
        }
        String risk = findRisk();
        if (risk == null) {
            return;
        }
        String message = call.site() + " may see data from before its lock " + template + ", because " + risk;
        if (policy == OnelockProperties.ReadBeforeLock.FAIL) {
            throw new IllegalStateException(message);
        }
        if (warned.add(call.site())) {
            LOG.warn(message + ". The property onelock.read-before-lock can be set to fail or ignore");
        }
    }

    private @Nullable String findRisk() {
        boolean active = Transactions.isActive();
        String remedy = ". Take the lock where the transaction begins, or use REQUIRES_NEW";
        for (Map.Entry<Object, Object> resource : TransactionSynchronizationManager.getResourceMap().entrySet()) {
            Object holder = resource.getValue();
            if (active && JDBC_PRESENT && holder instanceof ConnectionHolder connection
                    && isolation(resource.getKey(), connection) >= Connection.TRANSACTION_REPEATABLE_READ) {
                return "the caller's transaction reads from a snapshot that is as old as its first read" + remedy
                        + " or READ_COMMITTED";
            }
            if (active && holder.getClass().getName().equals(MYBATIS_HOLDER)) {
                return "the MyBatis session of the caller's transaction caches what it has read" + remedy;
            }
            if (Classes.isSubtypeOfAny(holder.getClass(), JPA_HOLDER) && mayHaveEntities(holder, active)) {
                return "the caller's EntityManager caches the entities that it has read"
                        + (active ? remedy : ". Set spring.jpa.open-in-view=false, or read them under the lock");
            }
        }
        return null;
    }

    private int isolation(Object dataSource, ConnectionHolder holder) {
        Integer level = TransactionSynchronizationManager.getCurrentTransactionIsolationLevel();
        level = level != null ? level : defaultIsolation.get(dataSource);
        if (level != null) {
            return level;
        }
        try {
            level = holder.getConnection().getTransactionIsolation();
            defaultIsolation.put(dataSource, level);
            return level;
        } catch (SQLException | IllegalStateException unknown) {
            return Connection.TRANSACTION_REPEATABLE_READ;
        }
    }

    /** Only Hibernate can count them. It is called by reflection, because the starter does not depend on JPA. */
    private static boolean mayHaveEntities(Object holder, boolean ifUnknown) {
        try {
            Object session = invoke(invoke(holder, "getEntityManager"), "getDelegate");
            return (Integer) invoke(invoke(session, "getStatistics"), "getEntityCount") > 0;
        } catch (ReflectiveOperationException | RuntimeException otherProvider) {
            return ifUnknown;
        }
    }

    private static Object invoke(Object target, String method) throws ReflectiveOperationException {
        return target.getClass().getMethod(method).invoke(target);
    }
}
