package org.onelock.spring;

import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.Id;
import jakarta.persistence.PreUpdate;
import java.util.Map;
import javax.sql.DataSource;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.onelock.LockLostException;
import org.springframework.context.annotation.Bean;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

class JpaTest {
    @Entity(name = "spring_stock")
    static class Stock {
        @Id
        long id = 1;
        int amount;

        @PreUpdate
        void loseLockWhileFlushing() {
            app.store().breakLock("stock");
        }
    }

    static class Jpa {
        @Bean
        DataSource dataSource() {
            return new Database().dataSource();
        }

        @Bean
        LocalContainerEntityManagerFactoryBean entityManagerFactory(DataSource dataSource) {
            LocalContainerEntityManagerFactoryBean factory = new LocalContainerEntityManagerFactoryBean();
            factory.setDataSource(dataSource);
            factory.setManagedTypes(PersistenceManagedTypes.of(Stock.class.getName()));
            factory.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
            factory.setJpaPropertyMap(Map.of("hibernate.hbm2ddl.auto", "create-only"));
            return factory;
        }

        @Bean
        JpaTransactionManager transactionManager(EntityManagerFactory factory) {
            return new JpaTransactionManager(factory);
        }
    }

    private static App app;
    private static EntityManager entities;
    private static TransactionTemplate transaction;
    private static WithLockRequest lock;

    @BeforeAll
    static void start() {
        app = new App(Jpa.class).with("onelock.read-before-lock=fail").start();
        entities = SharedEntityManagerCreator.createSharedEntityManager(app.get(EntityManagerFactory.class));
        transaction = new TransactionTemplate(app.get(PlatformTransactionManager.class));
        transaction.setIsolationLevel(TransactionDefinition.ISOLATION_READ_COMMITTED);
        transaction.executeWithoutResult(status -> entities.persist(new Stock()));
        lock = app.get(Locks.class).withLock("stock");
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    private static Stock stock() {
        return entities.find(Stock.class, 1L);
    }

    @Test
    void refusesALockOnlyOnceTheTransactionHasCachedAnEntity() {
        assertThat(transaction.<Stock>execute(status -> lock.call(grant -> stock()))).isNotNull();
        assertThatThrownBy(() -> transaction.executeWithoutResult(status -> {
            stock();
            lock.run(grant -> stock());
        })).hasMessageContaining("EntityManager caches");
    }

    @Test
    void refusesALockAfterAReadWithOpenInView() {
        EntityManagerFactory factory = app.get(EntityManagerFactory.class);
        try (EntityManager ofRequest = factory.createEntityManager()) {
            TransactionSynchronizationManager.bindResource(factory, new EntityManagerHolder(ofRequest));
            lock.run(grant -> stock());
            assertThatThrownBy(() -> lock.run(grant -> stock())).hasMessageContaining("spring.jpa.open-in-view");
        } finally {
            TransactionSynchronizationManager.unbindResource(factory);
        }
    }

    @Test
    void aLossDuringTheFlushRollsBack() {
        assertThatThrownBy(() -> lock.run(grant -> transaction.executeWithoutResult(status -> stock().amount++)))
                .isInstanceOf(LockLostException.class);
        assertThat(stock().amount).isZero();
    }
}
