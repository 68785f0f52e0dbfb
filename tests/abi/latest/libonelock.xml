<abi-corpus version='2.1' soname='libonelock.so.0'>
  <elf-function-symbols>
    <elf-symbol name='onelock_acquire' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_acquire_all' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_acquire_async' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_anchor' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_break' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_campaign' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_cancel' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_canceller_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_canceller_new' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_check' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_checkup_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_close' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_completion_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_completion_new' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_completion_result' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_cron_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_cron_latest' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_cron_next' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_cron_parse' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_detach' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_check' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_finish' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_get_options' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_handle' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_new' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_pull' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_run' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_shutdown_store' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_start' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_stop' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_dispatcher_take' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_examine' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_forget' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_held' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_histories' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_inspect' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_job_check' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_job_remaining_ms' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_job_state_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_add' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_add_mysql' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_add_postgres' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_add_sqlite' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_cancel' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_cancel_all' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_count' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_file' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_list' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_pause' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_purge' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_retry' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_retry_all' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_jobs_show' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_list' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_once' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_once_begin' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_once_end' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_once_step' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_once_step_async' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_open' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_parse_duration' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_post_done' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_post_event' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_post_lost' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_post_wake' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_queue_fd' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_queue_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_queue_new' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_queue_take' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_release' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_release_async' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_remaining_ms' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_renew' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_report_at' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_report_count' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_report_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_result_age_ms' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_result_append' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_result_bytes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_result_discard' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_result_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_result_kept' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_result_ran' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_rows_add' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_rows_enable' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_rows_list' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_run_state_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_schedule_finish' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_schedule_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_schedule_give_back' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_schedule_lock' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_schedule_new' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_schedule_start_due' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_schedule_start_next' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_schema' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_set_driver_directory' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_shutdown' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_sql_add_jobs' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_sql_cancel' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_sql_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_sql_next' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_sql_transaction' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_status_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_store_features' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_store_id' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_store_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_store_origin' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_store_ttl_ms' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_ticket_extend' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_ticket_release' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_tickets_check' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_token' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_token_at' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_version' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_watch_leader' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_with_all' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='onelock_with_lock' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='&lt;artificial&gt;-1457e' language='LANG_C11'>
    <enum-decl name='onelock_ending' id='66d1e8af'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_END_ROLLBACK' value='0'/>
      <enumerator name='ONELOCK_END_COMMIT' value='1'/>
      <enumerator name='ONELOCK_END_STOP' value='2'/>
      <enumerator name='ONELOCK_END_DEADLOCK' value='3'/>
    </enum-decl>
    <enum-decl name='onelock_event_kind' id='3d864f2f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_EVENT_GRANTED' value='1'/>
      <enumerator name='ONELOCK_EVENT_BUSY' value='2'/>
      <enumerator name='ONELOCK_EVENT_FAILED' value='3'/>
      <enumerator name='ONELOCK_EVENT_LOST' value='4'/>
      <enumerator name='ONELOCK_EVENT_RELEASED' value='5'/>
      <enumerator name='ONELOCK_EVENT_OUTAGE' value='6'/>
      <enumerator name='ONELOCK_EVENT_RECOVERED' value='7'/>
      <enumerator name='ONELOCK_EVENT_RENEWAL_FAILED' value='8'/>
      <enumerator name='ONELOCK_EVENT_REPLAYED' value='9'/>
    </enum-decl>
    <enum-decl name='onelock_sql_action' id='2282417f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_SQL_DONE' value='0'/>
      <enumerator name='ONELOCK_SQL_RUN' value='1'/>
      <enumerator name='ONELOCK_SQL_COMMIT' value='2'/>
      <enumerator name='ONELOCK_SQL_ROLLBACK' value='3'/>
      <enumerator name='ONELOCK_SQL_WORK' value='4'/>
      <enumerator name='ONELOCK_SQL_PAUSE' value='5'/>
      <enumerator name='ONELOCK_SQL_ASK_STORE' value='6'/>
    </enum-decl>
    <enum-decl name='onelock_sql_database' id='b58c7438'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_SQL_MYSQL' value='1'/>
      <enumerator name='ONELOCK_SQL_POSTGRES' value='2'/>
    </enum-decl>
    <enum-decl name='onelock_sql_placeholders' id='7529524b'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_SQL_DOLLAR' value='0'/>
      <enumerator name='ONELOCK_SQL_QUESTION_MARK' value='1'/>
      <enumerator name='ONELOCK_SQL_PERCENT' value='2'/>
    </enum-decl>
    <enum-decl name='onelock_sql_state' id='37506676'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_SQL_STATE_UNKNOWN' value='0'/>
      <enumerator name='ONELOCK_SQL_IDLE' value='1'/>
      <enumerator name='ONELOCK_SQL_IN_TRANSACTION' value='2'/>
      <enumerator name='ONELOCK_SQL_ABORTED' value='3'/>
      <enumerator name='ONELOCK_SQL_IN_QUERY' value='4'/>
    </enum-decl>
    <enum-decl name='onelock_sql_type' id='34ba1fcd'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_SQL_NUMBER' value='0'/>
      <enumerator name='ONELOCK_SQL_BYTES' value='1'/>
      <enumerator name='ONELOCK_SQL_TEXT' value='2'/>
    </enum-decl>
    <class-decl name='onelock_claim' size-in-bits='320' is-struct='yes' visibility='default' id='9824bc27'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='host' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='pid' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='label' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='since_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='connection' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_config' size-in-bits='320' is-struct='yes' visibility='default' id='9bdaf02f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='ttl_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='timeout_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='on_event' type-id='f2a73aad' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='on_event_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_event' size-in-bits='512' is-struct='yes' visibility='default' id='7209e9b7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='47ecb99b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='status' type-id='dedf2f9a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='message' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='keys' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='key_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='token' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='wait_us' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='hold_us' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_info' size-in-bits='1024' is-struct='yes' visibility='default' id='5b0dc3ed'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='held' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='72'>
        <var-decl name='foreign' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='host' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='pid' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='label' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='since_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='token' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='remaining_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='waiters' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='holders' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='shared' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='permits' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='connection' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='holding_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='holding' type-id='a023f5cd' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='waiting_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='waiting' type-id='a023f5cd' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_new_job' size-in-bits='640' is-struct='yes' visibility='default' id='081c1035'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='type' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='payload' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='payload_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='delay_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='priority' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='unique_key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='max_attempts' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='time_limit_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='key' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_receipt' size-in-bits='128' is-struct='yes' visibility='default' id='5263863b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='id' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='added' type-id='c894953d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_sql_connection' size-in-bits='320' is-struct='yes' visibility='default' id='56abb2f0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='database' type-id='949e8cbc' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='placeholders' type-id='7e3cf9a7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='server_version' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='state' type-id='91b97cb2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='driver_begins' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='232'>
        <var-decl name='single_statements' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='connection_id' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_sql_reply' size-in-bits='640' is-struct='yes' visibility='default' id='d550ec6c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='cells' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='row_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='column_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='insert_id' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='message' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='sqlstate' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='code' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='connection_lost' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='state' type-id='91b97cb2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='timed_out' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='ending' type-id='f15a8123' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_sql_step' size-in-bits='4672' is-struct='yes' visibility='default' id='bfa26bba'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='action' type-id='8cfe0573' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='text' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='values' type-id='a39c9c1c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='value_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='wants_insert_id' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='pause_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='limit_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='state' type-id='f0981eeb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='may_hold_locks' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='result' type-id='454a34de' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4608'>
        <var-decl name='next_text' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_sql_value' size-in-bits='256' is-struct='yes' visibility='default' id='f6640ac9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='8700f349' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='number' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='onelock_claim' type-id='9824bc27' id='1de6e2b4'/>
    <typedef-decl name='onelock_config' type-id='9bdaf02f' id='e6610f56'/>
    <typedef-decl name='onelock_ending' type-id='66d1e8af' id='f15a8123'/>
    <typedef-decl name='onelock_event' type-id='7209e9b7' id='2d6c2320'/>
    <typedef-decl name='onelock_event_fn' type-id='f7b6d20b' id='f2a73aad'/>
    <typedef-decl name='onelock_event_kind' type-id='3d864f2f' id='47ecb99b'/>
    <typedef-decl name='onelock_info' type-id='5b0dc3ed' id='2fb61004'/>
    <typedef-decl name='onelock_new_job' type-id='081c1035' id='d32fa7e2'/>
    <typedef-decl name='onelock_receipt' type-id='5263863b' id='fee2521c'/>
    <typedef-decl name='onelock_sql_action' type-id='2282417f' id='8cfe0573'/>
    <typedef-decl name='onelock_sql_call' type-id='7d207998' id='d785e4c5'/>
    <typedef-decl name='onelock_sql_connection' type-id='56abb2f0' id='54a0465d'/>
    <typedef-decl name='onelock_sql_database' type-id='b58c7438' id='949e8cbc'/>
    <typedef-decl name='onelock_sql_placeholders' type-id='7529524b' id='7e3cf9a7'/>
    <typedef-decl name='onelock_sql_reply' type-id='d550ec6c' id='bdbc560b'/>
    <typedef-decl name='onelock_sql_state' type-id='37506676' id='91b97cb2'/>
    <typedef-decl name='onelock_sql_step' type-id='bfa26bba' id='62db4d2b'/>
    <typedef-decl name='onelock_sql_type' type-id='34ba1fcd' id='8700f349'/>
    <typedef-decl name='onelock_sql_value' type-id='f6640ac9' id='14f5c76e'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <pointer-type-def type-id='26a90f95' size-in-bits='64' id='9b23c9ad'/>
    <qualified-type-def type-id='1de6e2b4' const='yes' id='42896f04'/>
    <pointer-type-def type-id='42896f04' size-in-bits='64' id='ec5a056a'/>
    <qualified-type-def type-id='ec5a056a' const='yes' id='bcfc4735'/>
    <pointer-type-def type-id='bcfc4735' size-in-bits='64' id='a023f5cd'/>
    <qualified-type-def type-id='e6610f56' const='yes' id='f33243c6'/>
    <pointer-type-def type-id='f33243c6' size-in-bits='64' id='c420ec84'/>
    <qualified-type-def type-id='2d6c2320' const='yes' id='02c1f2f0'/>
    <pointer-type-def type-id='02c1f2f0' size-in-bits='64' id='31514d2e'/>
    <qualified-type-def type-id='2fb61004' const='yes' id='b572f974'/>
    <pointer-type-def type-id='b572f974' size-in-bits='64' id='01fe8efa'/>
    <qualified-type-def type-id='d32fa7e2' const='yes' id='06e06eb2'/>
    <pointer-type-def type-id='06e06eb2' size-in-bits='64' id='6b4e1948'/>
    <qualified-type-def type-id='ff37d902' const='yes' id='36de61f2'/>
    <pointer-type-def type-id='36de61f2' size-in-bits='64' id='38140708'/>
    <qualified-type-def type-id='54a0465d' const='yes' id='4c0b7a8d'/>
    <pointer-type-def type-id='4c0b7a8d' size-in-bits='64' id='5d1214e5'/>
    <qualified-type-def type-id='bdbc560b' const='yes' id='1538f61b'/>
    <pointer-type-def type-id='1538f61b' size-in-bits='64' id='99ab8f23'/>
    <qualified-type-def type-id='62db4d2b' const='yes' id='b9223d5b'/>
    <pointer-type-def type-id='b9223d5b' size-in-bits='64' id='e1e6b8e3'/>
    <qualified-type-def type-id='14f5c76e' const='yes' id='9659f4de'/>
    <pointer-type-def type-id='9659f4de' size-in-bits='64' id='a39c9c1c'/>
    <qualified-type-def type-id='08fcffd9' const='yes' id='1dfc7189'/>
    <pointer-type-def type-id='1dfc7189' size-in-bits='64' id='d766e399'/>
    <pointer-type-def type-id='fee2521c' size-in-bits='64' id='f5f9307b'/>
    <pointer-type-def type-id='d785e4c5' size-in-bits='64' id='233000ae'/>
    <pointer-type-def type-id='233000ae' size-in-bits='64' id='e890cfcc'/>
    <pointer-type-def type-id='9477c7fc' size-in-bits='64' id='8e8f95e2'/>
    <pointer-type-def type-id='167072ba' size-in-bits='64' id='4a985578'/>
    <pointer-type-def type-id='744d10bf' size-in-bits='64' id='f7b6d20b'/>
    <class-decl name='sqlite3' is-struct='yes' visibility='default' is-declaration-only='yes' id='167072ba'/>
    <function-decl name='onelock_open' mangled-name='onelock_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_open'>
      <parameter type-id='80f4b756' name='url'/>
      <parameter type-id='c420ec84' name='config'/>
      <parameter type-id='8e8f95e2' name='store'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_release' mangled-name='onelock_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_release'>
      <parameter type-id='b5de0568' name='lock'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_release_async' mangled-name='onelock_release_async' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_release_async'>
      <parameter type-id='b5de0568' name='lock'/>
      <parameter type-id='e403bef4' name='canceller'/>
      <parameter type-id='fe74ca05' name='done'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_check' mangled-name='onelock_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_check'>
      <parameter type-id='3cf591af' name='lock'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_renew' mangled-name='onelock_renew' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_renew'>
      <parameter type-id='3cf591af' name='lock'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_report_count' mangled-name='onelock_report_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_report_count'>
      <parameter type-id='38140708' name='report'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='onelock_report_at' mangled-name='onelock_report_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_report_at'>
      <parameter type-id='38140708' name='report'/>
      <parameter type-id='b59d7dce' name='index'/>
      <return type-id='01fe8efa'/>
    </function-decl>
    <function-decl name='onelock_report_free' mangled-name='onelock_report_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_report_free'>
      <parameter type-id='ee9da3c3' name='report'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_sql_next' mangled-name='onelock_sql_next' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_sql_next'>
      <parameter type-id='233000ae' name='call'/>
      <parameter type-id='99ab8f23' name='reply'/>
      <return type-id='e1e6b8e3'/>
    </function-decl>
    <function-decl name='onelock_sql_cancel' mangled-name='onelock_sql_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_sql_cancel'>
      <parameter type-id='233000ae' name='call'/>
      <return type-id='e1e6b8e3'/>
    </function-decl>
    <function-decl name='onelock_sql_free' mangled-name='onelock_sql_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_sql_free'>
      <parameter type-id='233000ae' name='call'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <class-decl name='onelock_sql_call' is-struct='yes' visibility='default' is-declaration-only='yes' id='7d207998'/>
    <function-decl name='onelock_status_name' mangled-name='onelock_status_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_status_name'>
      <parameter type-id='dedf2f9a' name='status'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='onelock_version' mangled-name='onelock_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_version'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='onelock_store_name' mangled-name='onelock_store_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_store_name'>
      <parameter type-id='d766e399' name='store'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='onelock_store_origin' mangled-name='onelock_store_origin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_store_origin'>
      <parameter type-id='d766e399' name='store'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='onelock_store_id' mangled-name='onelock_store_id' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_store_id'>
      <parameter type-id='d766e399' name='store'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='onelock_store_ttl_ms' mangled-name='onelock_store_ttl_ms' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_store_ttl_ms'>
      <parameter type-id='d766e399' name='store'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='onelock_store_features' mangled-name='onelock_store_features' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_store_features'>
      <parameter type-id='d766e399' name='store'/>
      <return type-id='f0981eeb'/>
    </function-decl>
    <function-decl name='onelock_tickets_check' mangled-name='onelock_tickets_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_tickets_check'>
      <parameter type-id='d766e399' name='store'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_ticket_extend' mangled-name='onelock_ticket_extend' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_ticket_extend'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='ticket'/>
      <parameter type-id='9da381c4' name='for_ms'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_ticket_release' mangled-name='onelock_ticket_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_ticket_release'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='ticket'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_detach' mangled-name='onelock_detach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_detach'>
      <parameter type-id='b5de0568' name='lock'/>
      <parameter type-id='9da381c4' name='for_ms'/>
      <parameter type-id='9b23c9ad' name='ticket'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_add' mangled-name='onelock_jobs_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_add'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='6b4e1948' name='jobs'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='f5f9307b' name='receipts'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_add_sqlite' mangled-name='onelock_jobs_add_sqlite' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_add_sqlite'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='4a985578' name='connection'/>
      <parameter type-id='6b4e1948' name='jobs'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='f5f9307b' name='receipts'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_sql_add_jobs' mangled-name='onelock_sql_add_jobs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_sql_add_jobs'>
      <parameter type-id='5d1214e5' name='connection'/>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='6b4e1948' name='jobs'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='f5f9307b' name='receipts'/>
      <parameter type-id='e890cfcc' name='call'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_add_mysql' mangled-name='onelock_jobs_add_mysql' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_add_mysql'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='6b4e1948' name='jobs'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='f5f9307b' name='receipts'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-type size-in-bits='64' id='744d10bf'>
      <parameter type-id='31514d2e'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='2e18b614'>
      <parameter type-id='b5de0568'/>
      <parameter type-id='28fe38ac'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='&lt;artificial&gt;-2d808' language='LANG_C11'>
    <enum-decl name='onelock_dispatch_kind' id='0a0c3519'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_DISPATCH_STARTED' value='1'/>
      <enumerator name='ONELOCK_DISPATCH_STOPPED' value='2'/>
      <enumerator name='ONELOCK_DISPATCH_STORE_ERROR' value='3'/>
      <enumerator name='ONELOCK_DISPATCH_DONE' value='4'/>
      <enumerator name='ONELOCK_DISPATCH_RETRYING' value='5'/>
      <enumerator name='ONELOCK_DISPATCH_FAILED' value='6'/>
      <enumerator name='ONELOCK_DISPATCH_REJECTED' value='7'/>
      <enumerator name='ONELOCK_DISPATCH_HANDED_BACK' value='8'/>
    </enum-decl>
    <enum-decl name='onelock_finding' id='ccf5ce09'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_NOT_DONE' value='0'/>
      <enumerator name='ONELOCK_DONE' value='1'/>
      <enumerator name='ONELOCK_CANNOT_TELL' value='2'/>
    </enum-decl>
    <enum-decl name='onelock_job_state' id='958887a5'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_JOB_ANY' value='0'/>
      <enumerator name='ONELOCK_JOB_WAITING' value='1'/>
      <enumerator name='ONELOCK_JOB_RUNNING' value='2'/>
      <enumerator name='ONELOCK_JOB_DONE' value='3'/>
      <enumerator name='ONELOCK_JOB_FAILED' value='4'/>
      <enumerator name='ONELOCK_JOB_CANCELLED' value='5'/>
    </enum-decl>
    <enum-decl name='onelock_notice_kind' id='d8bcdfa3'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_NOTICE_RUN' value='1'/>
      <enumerator name='ONELOCK_NOTICE_STOP' value='2'/>
      <enumerator name='ONELOCK_NOTICE_EVENT' value='3'/>
      <enumerator name='ONELOCK_NOTICE_ENDED' value='4'/>
    </enum-decl>
    <enum-decl name='onelock_step_kind' id='94ad5f49'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_STEP_END' value='0'/>
      <enumerator name='ONELOCK_STEP_WAIT' value='1'/>
      <enumerator name='ONELOCK_STEP_PROBE' value='2'/>
      <enumerator name='ONELOCK_STEP_WORK' value='3'/>
    </enum-decl>
    <class-decl name='onelock_campaign_options' size-in-bits='384' is-struct='yes' visibility='default' id='8acaf052'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='label' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='canceller' type-id='e403bef4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='on_elected' type-id='8970d4ef' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='on_deposed' type-id='b0010ef7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_dispatch_event' size-in-bits='384' is-struct='yes' visibility='default' id='634b3a2c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='d1ba3d15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='dispatcher' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='job' type-id='bec25ff3' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='message' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='run_us' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='retry_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_dispatcher_options' size-in-bits='1088' is-struct='yes' visibility='default' id='91aeb07d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='least_workers' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='most_workers' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='idle_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='queue_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='refill_below' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='rest_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='max_backoff_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='max_attempts' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='retry_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='time_limit_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='keep_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='keep_failed_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='drain' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='on_event' type-id='1942580f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='on_event_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_job' size-in-bits='704' is-struct='yes' visibility='default' id='7ae379a4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='id' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='type' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='payload' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='payload_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='state' type-id='cf505f51' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='attempt' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='priority' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='added_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='due_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='worker' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='error' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='key' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_job_counts' size-in-bits='576' is-struct='yes' visibility='default' id='984bddf1'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='paused' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='due' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='delayed' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='running' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='done' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='failed' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='cancelled' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='oldest_wait_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_notice' size-in-bits='4352' is-struct='yes' visibility='default' id='41838c99'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='d845945f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='handle' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='job' type-id='bec25ff3' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='reason' type-id='454a34de' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4288'>
        <var-decl name='event' type-id='b0396985' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_step' size-in-bits='320' is-struct='yes' visibility='default' id='692ea3e7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='4f804855' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='wait_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='lock' type-id='3cf591af' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='result' type-id='c09b137a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='outcome' type-id='f465c705' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='not_started' type-id='c894953d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='onelock_campaign_options' type-id='8acaf052' id='b1585243'/>
    <typedef-decl name='onelock_completion' type-id='0bdaea3f' id='2d3dbea6'/>
    <typedef-decl name='onelock_deposed_fn' type-id='8ad7f9ed' id='b0010ef7'/>
    <typedef-decl name='onelock_dispatch_event' type-id='634b3a2c' id='772bdb7d'/>
    <typedef-decl name='onelock_dispatch_fn' type-id='eb37cbbe' id='1942580f'/>
    <typedef-decl name='onelock_dispatch_kind' type-id='0a0c3519' id='d1ba3d15'/>
    <typedef-decl name='onelock_dispatcher' type-id='5a028d20' id='a34200cd'/>
    <typedef-decl name='onelock_dispatcher_options' type-id='91aeb07d' id='d990beb8'/>
    <typedef-decl name='onelock_elected_fn' type-id='9ab4f6ac' id='8970d4ef'/>
    <typedef-decl name='onelock_finding' type-id='ccf5ce09' id='f465c705'/>
    <typedef-decl name='onelock_handler_fn' type-id='272b74a7' id='4db7e401'/>
    <typedef-decl name='onelock_job' type-id='7ae379a4' id='4ec2877b'/>
    <typedef-decl name='onelock_job_counts' type-id='984bddf1' id='84f34760'/>
    <typedef-decl name='onelock_job_counts_fn' type-id='0fca2f47' id='34fbf1ed'/>
    <typedef-decl name='onelock_job_fn' type-id='269204e4' id='401d6eb0'/>
    <typedef-decl name='onelock_job_state' type-id='958887a5' id='cf505f51'/>
    <typedef-decl name='onelock_notice' type-id='41838c99' id='ca858d04'/>
    <typedef-decl name='onelock_notice_kind' type-id='d8bcdfa3' id='d845945f'/>
    <typedef-decl name='onelock_once_call' type-id='29583d1d' id='a7d7b2d6'/>
    <typedef-decl name='onelock_queue' type-id='3608e600' id='f1a2cf17'/>
    <typedef-decl name='onelock_result' type-id='2097c62c' id='e0b45101'/>
    <typedef-decl name='onelock_step' type-id='692ea3e7' id='947a4cda'/>
    <typedef-decl name='onelock_step_kind' type-id='94ad5f49' id='4f804855'/>
    <typedef-decl name='onelock_wake_fn' type-id='b7f9d8e6' id='ed2350d5'/>
    <qualified-type-def type-id='b1585243' const='yes' id='aa2628d3'/>
    <pointer-type-def type-id='aa2628d3' size-in-bits='64' id='d3127ffb'/>
    <qualified-type-def type-id='772bdb7d' const='yes' id='c8d637ad'/>
    <pointer-type-def type-id='c8d637ad' size-in-bits='64' id='b0396985'/>
    <qualified-type-def type-id='a34200cd' const='yes' id='681ce73d'/>
    <pointer-type-def type-id='681ce73d' size-in-bits='64' id='fc7fc935'/>
    <qualified-type-def type-id='d990beb8' const='yes' id='b794a928'/>
    <pointer-type-def type-id='b794a928' size-in-bits='64' id='01060e26'/>
    <pointer-type-def type-id='31514d2e' size-in-bits='64' id='a6fc3d4c'/>
    <qualified-type-def type-id='4ec2877b' const='yes' id='e840a40b'/>
    <pointer-type-def type-id='e840a40b' size-in-bits='64' id='bec25ff3'/>
    <qualified-type-def type-id='84f34760' const='yes' id='ade24290'/>
    <pointer-type-def type-id='ade24290' size-in-bits='64' id='752f0ace'/>
    <qualified-type-def type-id='ca858d04' const='yes' id='cabc1094'/>
    <pointer-type-def type-id='cabc1094' size-in-bits='64' id='e40e5b1a'/>
    <qualified-type-def type-id='f1a2cf17' const='yes' id='0427d7c7'/>
    <pointer-type-def type-id='0427d7c7' size-in-bits='64' id='77b8ea17'/>
    <pointer-type-def type-id='2d3dbea6' size-in-bits='64' id='94bc2fe7'/>
    <pointer-type-def type-id='94bc2fe7' size-in-bits='64' id='f13f3fb7'/>
    <pointer-type-def type-id='a34200cd' size-in-bits='64' id='f167f756'/>
    <pointer-type-def type-id='f167f756' size-in-bits='64' id='82aa9834'/>
    <pointer-type-def type-id='a7d7b2d6' size-in-bits='64' id='9140cf6d'/>
    <pointer-type-def type-id='f1a2cf17' size-in-bits='64' id='813a4986'/>
    <pointer-type-def type-id='813a4986' size-in-bits='64' id='1ac1f9c4'/>
    <pointer-type-def type-id='e0b45101' size-in-bits='64' id='c09b137a'/>
    <pointer-type-def type-id='947a4cda' size-in-bits='64' id='0c82d68f'/>
    <pointer-type-def type-id='0c82d68f' size-in-bits='64' id='56f7e5bf'/>
    <pointer-type-def type-id='491f6917' size-in-bits='64' id='2f4af50f'/>
    <pointer-type-def type-id='725dbf13' size-in-bits='64' id='272b74a7'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <pointer-type-def type-id='217f04ac' size-in-bits='64' id='eb37cbbe'/>
    <pointer-type-def type-id='a8b3c949' size-in-bits='64' id='8ad7f9ed'/>
    <pointer-type-def type-id='d0f3d8d2' size-in-bits='64' id='269204e4'/>
    <pointer-type-def type-id='47f51e43' size-in-bits='64' id='0fca2f47'/>
    <pointer-type-def type-id='0718abca' size-in-bits='64' id='9ab4f6ac'/>
    <pointer-type-def type-id='c5c76c9c' size-in-bits='64' id='b7f9d8e6'/>
    <class-decl name='onelock_lock' is-struct='yes' visibility='default' is-declaration-only='yes' id='5f6a3e0a'/>
    <class-decl name='onelock_lock' is-struct='yes' visibility='default' is-declaration-only='yes' id='5f6a3e0b'/>
    <class-decl name='onelock_once_call' is-struct='yes' visibility='default' is-declaration-only='yes' id='29583d1d'/>
    <class-decl name='onelock_result' is-struct='yes' visibility='default' is-declaration-only='yes' id='2097c62c'/>
    <class-decl name='pg_conn' is-struct='yes' visibility='default' is-declaration-only='yes' id='491f6917'/>
    <function-decl name='onelock_jobs_add_postgres' mangled-name='onelock_jobs_add_postgres' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_add_postgres'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='2f4af50f' name='connection'/>
      <parameter type-id='6b4e1948' name='jobs'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='f5f9307b' name='receipts'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_new' mangled-name='onelock_dispatcher_new' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_new'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='01060e26' name='given'/>
      <parameter type-id='82aa9834' name='dispatcher'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_get_options' mangled-name='onelock_dispatcher_get_options' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_get_options'>
      <parameter type-id='fc7fc935' name='dispatcher'/>
      <return type-id='01060e26'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_handle' mangled-name='onelock_dispatcher_handle' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_handle'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='4db7e401' name='handler'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_pull' mangled-name='onelock_dispatcher_pull' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_pull'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_free' mangled-name='onelock_dispatcher_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_free'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <class-decl name='onelock_dispatcher' is-struct='yes' visibility='default' is-declaration-only='yes' id='5a028d20'/>
    <function-decl name='onelock_job_remaining_ms' mangled-name='onelock_job_remaining_ms' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_job_remaining_ms'>
      <parameter type-id='bec25ff3' name='job'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='onelock_job_check' mangled-name='onelock_job_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_job_check'>
      <parameter type-id='bec25ff3' name='job'/>
      <parameter type-id='9da381c4' name='ms'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_count' mangled-name='onelock_jobs_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_count'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='34fbf1ed' name='each'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_list' mangled-name='onelock_jobs_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_list'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='cf505f51' name='state'/>
      <parameter type-id='401d6eb0' name='each'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_show' mangled-name='onelock_jobs_show' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_show'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='9da381c4' name='id'/>
      <parameter type-id='401d6eb0' name='show'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_run' mangled-name='onelock_dispatcher_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_run'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_stop' mangled-name='onelock_dispatcher_stop' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_stop'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <parameter type-id='9da381c4' name='grace_ms'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_jobs_retry' mangled-name='onelock_jobs_retry' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_retry'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='9da381c4' name='id'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_cancel' mangled-name='onelock_jobs_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_cancel'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='9da381c4' name='id'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_retry_all' mangled-name='onelock_jobs_retry_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_retry_all'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='cf505f51' name='state'/>
      <parameter type-id='cb785ebf' name='count'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_cancel_all' mangled-name='onelock_jobs_cancel_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_cancel_all'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='cf505f51' name='state'/>
      <parameter type-id='cb785ebf' name='count'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_purge' mangled-name='onelock_jobs_purge' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_purge'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='cf505f51' name='state'/>
      <parameter type-id='cb785ebf' name='count'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_jobs_pause' mangled-name='onelock_jobs_pause' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_pause'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='c894953d' name='paused'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_take' mangled-name='onelock_dispatcher_take' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_take'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <return type-id='e40e5b1a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_finish' mangled-name='onelock_dispatcher_finish' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_finish'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <parameter type-id='9c313c2d' name='handle'/>
      <parameter type-id='dedf2f9a' name='result'/>
      <parameter type-id='80f4b756' name='message'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_check' mangled-name='onelock_dispatcher_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_check'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <parameter type-id='9c313c2d' name='handle'/>
      <parameter type-id='cb785ebf' name='remaining_ms'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_start' mangled-name='onelock_dispatcher_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_start'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <parameter type-id='c894953d' name='with_events'/>
      <parameter type-id='ed2350d5' name='wake'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_dispatcher_shutdown_store' mangled-name='onelock_dispatcher_shutdown_store' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_dispatcher_shutdown_store'>
      <parameter type-id='f167f756' name='dispatcher'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_job_state_name' mangled-name='onelock_job_state_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_job_state_name'>
      <parameter type-id='cf505f51' name='state'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='onelock_jobs_file' mangled-name='onelock_jobs_file' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_jobs_file'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='7d3cd834' name='path'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <class-decl name='onelock_queue' is-struct='yes' visibility='default' is-declaration-only='yes' id='3608e600'/>
    <class-decl name='onelock_completion' is-struct='yes' visibility='default' is-declaration-only='yes' id='0bdaea3f'/>
    <function-decl name='onelock_queue_new' mangled-name='onelock_queue_new' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_queue_new'>
      <parameter type-id='1ac1f9c4' name='queue'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_queue_free' mangled-name='onelock_queue_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_queue_free'>
      <parameter type-id='813a4986' name='queue'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_queue_fd' mangled-name='onelock_queue_fd' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_queue_fd'>
      <parameter type-id='77b8ea17' name='queue'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='onelock_queue_take' mangled-name='onelock_queue_take' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_queue_take'>
      <parameter type-id='813a4986' name='queue'/>
      <parameter type-id='9da381c4' name='wait_ms'/>
      <parameter type-id='5d6479ae' name='tag'/>
      <parameter type-id='a6fc3d4c' name='event'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='onelock_completion_new' mangled-name='onelock_completion_new' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_completion_new'>
      <parameter type-id='813a4986' name='queue'/>
      <parameter type-id='9c313c2d' name='tag'/>
      <parameter type-id='f13f3fb7' name='completion'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_completion_result' mangled-name='onelock_completion_result' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_completion_result'>
      <parameter type-id='94bc2fe7' name='completion'/>
      <parameter type-id='8e8246e6' name='lock'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_completion_free' mangled-name='onelock_completion_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_completion_free'>
      <parameter type-id='94bc2fe7' name='completion'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_post_done' mangled-name='onelock_post_done' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_post_done'>
      <parameter type-id='b5de0568' name='lock'/>
      <parameter type-id='28fe38ac' name='result'/>
      <parameter type-id='eaa32e2f' name='completion'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_post_lost' mangled-name='onelock_post_lost' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_post_lost'>
      <parameter type-id='b5de0568' name='lock'/>
      <parameter type-id='28fe38ac' name='why'/>
      <parameter type-id='eaa32e2f' name='completion'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_post_wake' mangled-name='onelock_post_wake' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_post_wake'>
      <parameter type-id='eaa32e2f' name='completion'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_post_event' mangled-name='onelock_post_event' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_post_event'>
      <parameter type-id='31514d2e' name='event'/>
      <parameter type-id='eaa32e2f' name='queue'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_once_step_async' mangled-name='onelock_once_step_async' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_once_step_async'>
      <parameter type-id='9140cf6d' name='call'/>
      <parameter type-id='56f7e5bf' name='step'/>
      <parameter type-id='94bc2fe7' name='completion'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_campaign' mangled-name='onelock_campaign' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_campaign'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='d3127ffb' name='options'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-type size-in-bits='64' id='725dbf13'>
      <parameter type-id='bec25ff3'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='4c1a3b51'/>
      <return type-id='dedf2f9a'/>
    </function-type>
    <function-type size-in-bits='64' id='217f04ac'>
      <parameter type-id='b0396985'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='a8b3c949'>
      <parameter type-id='28fe38ac'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='d0f3d8d2'>
      <parameter type-id='bec25ff3'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='47f51e43'>
      <parameter type-id='752f0ace'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='0718abca'>
      <parameter type-id='3cf591af'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='c5c76c9c'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='&lt;artificial&gt;-3f544' language='LANG_C11'>
    <enum-decl name='onelock_run_state' id='7ff2b2b7'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_RUN_RUNNING' value='1'/>
      <enumerator name='ONELOCK_RUN_SUCCEEDED' value='2'/>
      <enumerator name='ONELOCK_RUN_FAILED' value='3'/>
      <enumerator name='ONELOCK_RUN_INTERRUPTED' value='4'/>
      <enumerator name='ONELOCK_RUN_NOT_STARTED' value='5'/>
    </enum-decl>
    <class-decl name='onelock_history' size-in-bits='704' is-struct='yes' visibility='default' id='6140efc7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='cron' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='zone' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='now_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='next_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='succeeded_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='missed' type-id='ddba8c21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='run_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='runs' type-id='fde9b2e0' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_missed' size-in-bits='192' is-struct='yes' visibility='default' id='b6827068'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='count' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='first_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='last_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_once_options' size-in-bits='768' is-struct='yes' visibility='default' id='39ed0f41'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='wait_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='keep_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='max_hold_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='label' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='canceller' type-id='e403bef4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='fingerprint' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='at_most_once' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='probe' type-id='14a6a267' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='probe_interval_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='probe_tries' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='every_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_run' size-in-bits='704' is-struct='yes' visibility='default' id='280c0ae2'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='state' type-id='a935d96b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='scheduled_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='started_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='duration_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='exit_status' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='attempt' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='host' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='pid' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='message' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='missed_before' type-id='ddba8c21' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_schedule_options' size-in-bits='512' is-struct='yes' visibility='default' id='a68e3e99'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='cron' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='zone' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='attempts' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='wait_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='max_hold_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='label' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='canceller' type-id='e403bef4' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='once_call' type-id='29583d1d' id='fd76f872'/>
    <typedef-decl name='onelock_cron' type-id='adf89ba1' id='87158994'/>
    <typedef-decl name='onelock_history' type-id='6140efc7' id='0af208c0'/>
    <typedef-decl name='onelock_history_fn' type-id='5d1a108f' id='d375ba0d'/>
    <typedef-decl name='onelock_leader_fn' type-id='a1a803b7' id='fb993e06'/>
    <typedef-decl name='onelock_missed' type-id='b6827068' id='ddba8c21'/>
    <typedef-decl name='onelock_once_fn' type-id='1923efef' id='fe1965f6'/>
    <typedef-decl name='onelock_once_options' type-id='39ed0f41' id='b129ba9c'/>
    <typedef-decl name='onelock_probe_fn' type-id='f254fc59' id='14a6a267'/>
    <typedef-decl name='onelock_run' type-id='280c0ae2' id='e3f3ed4d'/>
    <typedef-decl name='onelock_run_state' type-id='7ff2b2b7' id='a935d96b'/>
    <typedef-decl name='onelock_schedule' type-id='9f148cc4' id='0d17e685'/>
    <typedef-decl name='onelock_schedule_options' type-id='a68e3e99' id='1cd9f220'/>
    <typedef-decl name='onelock_work_fn' type-id='9ab4f6ac' id='9d8c9ac2'/>
    <pointer-type-def type-id='b38a18cb' size-in-bits='64' id='1923efef'/>
    <qualified-type-def type-id='87158994' const='yes' id='16b0e7a4'/>
    <pointer-type-def type-id='16b0e7a4' size-in-bits='64' id='467c848a'/>
    <qualified-type-def type-id='0af208c0' const='yes' id='c11ae510'/>
    <pointer-type-def type-id='c11ae510' size-in-bits='64' id='3756da4e'/>
    <qualified-type-def type-id='b129ba9c' const='yes' id='c357e94c'/>
    <pointer-type-def type-id='c357e94c' size-in-bits='64' id='e9646b92'/>
    <qualified-type-def type-id='e0b45101' const='yes' id='7d11bbb1'/>
    <pointer-type-def type-id='7d11bbb1' size-in-bits='64' id='7dea5501'/>
    <qualified-type-def type-id='e3f3ed4d' const='yes' id='18bcbb1d'/>
    <pointer-type-def type-id='18bcbb1d' size-in-bits='64' id='281ab795'/>
    <qualified-type-def type-id='281ab795' const='yes' id='3082cd8a'/>
    <pointer-type-def type-id='3082cd8a' size-in-bits='64' id='fde9b2e0'/>
    <pointer-type-def type-id='281ab795' size-in-bits='64' id='e10f41ad'/>
    <qualified-type-def type-id='0d17e685' const='yes' id='3b216ab5'/>
    <pointer-type-def type-id='3b216ab5' size-in-bits='64' id='b49ad84d'/>
    <qualified-type-def type-id='1cd9f220' const='yes' id='164c7010'/>
    <pointer-type-def type-id='164c7010' size-in-bits='64' id='5454ab4e'/>
    <pointer-type-def type-id='fd76f872' size-in-bits='64' id='6f34183d'/>
    <pointer-type-def type-id='6f34183d' size-in-bits='64' id='2601ec35'/>
    <pointer-type-def type-id='87158994' size-in-bits='64' id='61c97d69'/>
    <pointer-type-def type-id='61c97d69' size-in-bits='64' id='33303079'/>
    <pointer-type-def type-id='c09b137a' size-in-bits='64' id='841f66f0'/>
    <pointer-type-def type-id='0d17e685' size-in-bits='64' id='2480e242'/>
    <pointer-type-def type-id='2480e242' size-in-bits='64' id='dee469b8'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <pointer-type-def type-id='13d08d4d' size-in-bits='64' id='f254fc59'/>
    <pointer-type-def type-id='6aa2d363' size-in-bits='64' id='5d1a108f'/>
    <pointer-type-def type-id='83bc74fb' size-in-bits='64' id='a1a803b7'/>
    <function-decl name='onelock_watch_leader' mangled-name='onelock_watch_leader' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_watch_leader'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='9da381c4' name='interval_ms'/>
      <parameter type-id='e403bef4' name='canceller'/>
      <parameter type-id='fb993e06' name='on_change'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_once_step' mangled-name='onelock_once_step' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_once_step'>
      <parameter type-id='6f34183d' name='call'/>
      <return type-id='0c82d68f'/>
    </function-decl>
    <function-decl name='onelock_once' mangled-name='onelock_once' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_once'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='e9646b92' name='options'/>
      <parameter type-id='fe1965f6' name='work'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='841f66f0' name='result'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_once_begin' mangled-name='onelock_once_begin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_once_begin'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='e9646b92' name='options'/>
      <parameter type-id='ed2350d5' name='wake'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='2601ec35' name='call'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_once_end' mangled-name='onelock_once_end' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_once_end'>
      <parameter type-id='6f34183d' name='call'/>
      <parameter type-id='841f66f0' name='result'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_forget' mangled-name='onelock_forget' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_forget'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='d8e6b335' name='forgotten'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_result_discard' mangled-name='onelock_result_discard' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_result_discard'>
      <parameter type-id='c09b137a' name='result'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_result_append' mangled-name='onelock_result_append' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_result_append'>
      <parameter type-id='c09b137a' name='result'/>
      <parameter type-id='eaa32e2f' name='bytes'/>
      <parameter type-id='b59d7dce' name='size'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='onelock_result_ran' mangled-name='onelock_result_ran' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_result_ran'>
      <parameter type-id='7dea5501' name='result'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='onelock_result_kept' mangled-name='onelock_result_kept' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_result_kept'>
      <parameter type-id='7dea5501' name='result'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='onelock_result_age_ms' mangled-name='onelock_result_age_ms' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_result_age_ms'>
      <parameter type-id='7dea5501' name='result'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='onelock_result_bytes' mangled-name='onelock_result_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_result_bytes'>
      <parameter type-id='7dea5501' name='result'/>
      <parameter type-id='78c01427' name='size'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='onelock_result_free' mangled-name='onelock_result_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_result_free'>
      <parameter type-id='c09b137a' name='result'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <class-decl name='onelock_cron' is-struct='yes' visibility='default' is-declaration-only='yes' id='adf89ba1'/>
    <function-decl name='onelock_cron_parse' mangled-name='onelock_cron_parse' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_cron_parse'>
      <parameter type-id='80f4b756' name='expression'/>
      <parameter type-id='80f4b756' name='zone'/>
      <parameter type-id='33303079' name='cron'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_cron_free' mangled-name='onelock_cron_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_cron_free'>
      <parameter type-id='61c97d69' name='cron'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_cron_next' mangled-name='onelock_cron_next' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_cron_next'>
      <parameter type-id='467c848a' name='cron'/>
      <parameter type-id='9da381c4' name='ms'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='onelock_cron_latest' mangled-name='onelock_cron_latest' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_cron_latest'>
      <parameter type-id='467c848a' name='cron'/>
      <parameter type-id='9da381c4' name='ms'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <class-decl name='onelock_schedule' is-struct='yes' visibility='default' is-declaration-only='yes' id='9f148cc4'/>
    <function-decl name='onelock_histories' mangled-name='onelock_histories' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_histories'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='d375ba0d' name='each'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_run_state_name' mangled-name='onelock_run_state_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_run_state_name'>
      <parameter type-id='a935d96b' name='state'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='onelock_schedule_finish' mangled-name='onelock_schedule_finish' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_schedule_finish'>
      <parameter type-id='2480e242' name='schedule'/>
      <parameter type-id='95e97e5e' name='exit_status'/>
      <parameter type-id='80f4b756' name='message'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_schedule_give_back' mangled-name='onelock_schedule_give_back' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_schedule_give_back'>
      <parameter type-id='2480e242' name='schedule'/>
      <parameter type-id='95e97e5e' name='exit_status'/>
      <parameter type-id='80f4b756' name='message'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_schedule_new' mangled-name='onelock_schedule_new' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_schedule_new'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='5454ab4e' name='options'/>
      <parameter type-id='dee469b8' name='schedule'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_schedule_free' mangled-name='onelock_schedule_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_schedule_free'>
      <parameter type-id='2480e242' name='schedule'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_schedule_lock' mangled-name='onelock_schedule_lock' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_schedule_lock'>
      <parameter type-id='b49ad84d' name='schedule'/>
      <return type-id='3cf591af'/>
    </function-decl>
    <function-decl name='onelock_schedule_start_due' mangled-name='onelock_schedule_start_due' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_schedule_start_due'>
      <parameter type-id='2480e242' name='schedule'/>
      <parameter type-id='e10f41ad' name='run'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_schedule_start_next' mangled-name='onelock_schedule_start_next' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_schedule_start_next'>
      <parameter type-id='2480e242' name='schedule'/>
      <parameter type-id='e10f41ad' name='run'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_with_all' mangled-name='onelock_with_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_with_all'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='13956559' name='keys'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='f8fc4cf4' name='options'/>
      <parameter type-id='9d8c9ac2' name='work'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_with_lock' mangled-name='onelock_with_lock' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_with_lock'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='f8fc4cf4' name='options'/>
      <parameter type-id='9d8c9ac2' name='work'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-type size-in-bits='64' id='b38a18cb'>
      <parameter type-id='3cf591af'/>
      <parameter type-id='c09b137a'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='13d08d4d'>
      <parameter type-id='c09b137a'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='f465c705'/>
    </function-type>
    <function-type size-in-bits='64' id='6aa2d363'>
      <parameter type-id='3756da4e'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='83bc74fb'>
      <parameter type-id='01fe8efa'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='&lt;artificial&gt;-6e897' language='LANG_C11'>
    <class-decl name='onelock_transaction_options' size-in-bits='832' is-struct='yes' visibility='default' id='f5cabb02'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='keys' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='key_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='prefix' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='row' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='stripes' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='stripe_key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='insist_on_row' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='wait_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='max_hold_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='timeout_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='store' type-id='9477c7fc' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='onelock_transaction_options' type-id='f5cabb02' id='e8b6dd3d'/>
    <qualified-type-def type-id='e8b6dd3d' const='yes' id='b9fdec8d'/>
    <pointer-type-def type-id='b9fdec8d' size-in-bits='64' id='71bb8ae5'/>
    <function-decl name='onelock_set_driver_directory' mangled-name='onelock_set_driver_directory' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_set_driver_directory'>
      <parameter type-id='80f4b756' name='directory'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_sql_transaction' mangled-name='onelock_sql_transaction' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_sql_transaction'>
      <parameter type-id='5d1214e5' name='connection'/>
      <parameter type-id='71bb8ae5' name='options'/>
      <parameter type-id='e890cfcc' name='call'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='&lt;artificial&gt;-c' language='LANG_C11'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='4064' id='040ffb78'>
      <subrange length='508' type-id='f0981eec' id='29bc7ef0'/>
    </array-type-def>
    <enum-decl name='onelock_status' id='27c98646'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_OK' value='0'/>
      <enumerator name='ONELOCK_BUSY' value='1'/>
      <enumerator name='ONELOCK_LOST' value='2'/>
      <enumerator name='ONELOCK_CANCELLED' value='3'/>
      <enumerator name='ONELOCK_UNAVAILABLE' value='4'/>
      <enumerator name='ONELOCK_DENIED' value='5'/>
      <enumerator name='ONELOCK_UNSUPPORTED' value='6'/>
      <enumerator name='ONELOCK_INVALID' value='7'/>
      <enumerator name='ONELOCK_EXHAUSTED' value='8'/>
      <enumerator name='ONELOCK_FAILED' value='9'/>
      <enumerator name='ONELOCK_UNKNOWN' value='10'/>
      <enumerator name='ONELOCK_MISMATCH' value='11'/>
      <enumerator name='ONELOCK_STOPPED' value='12'/>
      <enumerator name='ONELOCK_DEADLOCK' value='13'/>
      <enumerator name='ONELOCK_NO_ROW' value='14'/>
      <enumerator name='ONELOCK_ROW_DISABLED' value='15'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='onelock_checkup' size-in-bits='640' is-struct='yes' visibility='default' id='ac5b17ba'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='server' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='lease_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='warning_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='warnings' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='excludes' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='identity_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='identity' type-id='511e1a2a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='unchecked_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='unchecked' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='has_job_table' type-id='c894953d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_error' size-in-bits='4096' is-struct='yes' visibility='default' id='d8464a89'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='status' type-id='dedf2f9a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='message' type-id='040ffb78' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_options' size-in-bits='768' is-struct='yes' visibility='default' id='88c24ecd'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='wait_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='max_hold_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='label' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='on_lost' type-id='9a99f003' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='on_lost_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='canceller' type-id='e403bef4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='owner' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='reentrant' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='520'>
        <var-decl name='shared' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='permits' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='keep_waiting' type-id='5056441c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='keep_waiting_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='min_hold_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_row' size-in-bits='192' is-struct='yes' visibility='default' id='1123eb93'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='remark' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='enabled' type-id='c894953d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='onelock_setting' size-in-bits='128' is-struct='yes' visibility='default' id='92159393'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='value' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='onelock_canceller' type-id='bddc637e' id='130fa78d'/>
    <typedef-decl name='onelock_checkup' type-id='ac5b17ba' id='7ff37fad'/>
    <typedef-decl name='onelock_done_fn' type-id='9d4fbfee' id='fe74ca05'/>
    <typedef-decl name='onelock_error' type-id='d8464a89' id='454a34de'/>
    <typedef-decl name='onelock_lock' type-id='5f6a3e0c' id='32e14e2f'/>
    <typedef-decl name='onelock_lost_fn' type-id='9d4fbfee' id='9a99f003'/>
    <typedef-decl name='onelock_options' type-id='88c24ecd' id='3d520766'/>
    <typedef-decl name='onelock_report' type-id='fd224353' id='ff37d902'/>
    <typedef-decl name='onelock_row' type-id='1123eb93' id='cb02d07c'/>
    <typedef-decl name='onelock_row_fn' type-id='57aa523b' id='a5c99239'/>
    <typedef-decl name='onelock_setting' type-id='92159393' id='01dca5d4'/>
    <typedef-decl name='onelock_status' type-id='27c98646' id='dedf2f9a'/>
    <typedef-decl name='onelock_store' type-id='d42704e6' id='08fcffd9'/>
    <typedef-decl name='onelock_waiting_fn' type-id='0bec2760' id='5056441c'/>
    <typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eeb'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eec'/>
    <pointer-type-def type-id='9b3b543e' size-in-bits='64' id='0bec2760'/>
    <pointer-type-def type-id='c894953d' size-in-bits='64' id='d8e6b335'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <pointer-type-def type-id='80f4b756' size-in-bits='64' id='7d3cd834'/>
    <qualified-type-def type-id='454a34de' const='yes' id='7dca000e'/>
    <pointer-type-def type-id='7dca000e' size-in-bits='64' id='28fe38ac'/>
    <qualified-type-def type-id='32e14e2f' const='yes' id='2505b0df'/>
    <pointer-type-def type-id='2505b0df' size-in-bits='64' id='3cf591af'/>
    <qualified-type-def type-id='3d520766' const='yes' id='2de36796'/>
    <pointer-type-def type-id='2de36796' size-in-bits='64' id='f8fc4cf4'/>
    <qualified-type-def type-id='cb02d07c' const='yes' id='1f7c1ecc'/>
    <pointer-type-def type-id='1f7c1ecc' size-in-bits='64' id='7664a412'/>
    <qualified-type-def type-id='01dca5d4' const='yes' id='bfc4ff44'/>
    <pointer-type-def type-id='bfc4ff44' size-in-bits='64' id='511e1a2a'/>
    <pointer-type-def type-id='9da381c4' size-in-bits='64' id='cb785ebf'/>
    <pointer-type-def type-id='130fa78d' size-in-bits='64' id='e403bef4'/>
    <pointer-type-def type-id='e403bef4' size-in-bits='64' id='cfe5777a'/>
    <pointer-type-def type-id='7ff37fad' size-in-bits='64' id='560ccb58'/>
    <pointer-type-def type-id='560ccb58' size-in-bits='64' id='e8244476'/>
    <pointer-type-def type-id='454a34de' size-in-bits='64' id='4c1a3b51'/>
    <pointer-type-def type-id='32e14e2f' size-in-bits='64' id='b5de0568'/>
    <pointer-type-def type-id='b5de0568' size-in-bits='64' id='8e8246e6'/>
    <pointer-type-def type-id='ff37d902' size-in-bits='64' id='ee9da3c3'/>
    <pointer-type-def type-id='ee9da3c3' size-in-bits='64' id='8b2907cb'/>
    <pointer-type-def type-id='08fcffd9' size-in-bits='64' id='9477c7fc'/>
    <pointer-type-def type-id='ac242b77' size-in-bits='64' id='57aa523b'/>
    <pointer-type-def type-id='2e18b614' size-in-bits='64' id='9d4fbfee'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <class-decl name='onelock_canceller' is-struct='yes' visibility='default' is-declaration-only='yes' id='bddc637f'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='onelock_acquire_all' mangled-name='onelock_acquire_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_acquire_all'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='13956559' name='keys'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='f8fc4cf4' name='options'/>
      <parameter type-id='8e8246e6' name='lock'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_acquire' mangled-name='onelock_acquire' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_acquire'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='f8fc4cf4' name='options'/>
      <parameter type-id='8e8246e6' name='lock'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_acquire_async' mangled-name='onelock_acquire_async' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_acquire_async'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='13956559' name='keys'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='f8fc4cf4' name='options'/>
      <parameter type-id='fe74ca05' name='done'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_canceller_new' mangled-name='onelock_canceller_new' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_canceller_new'>
      <parameter type-id='cfe5777a' name='canceller'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_canceller_free' mangled-name='onelock_canceller_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_canceller_free'>
      <parameter type-id='e403bef4' name='canceller'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_cancel' mangled-name='onelock_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_cancel'>
      <parameter type-id='e403bef4' name='canceller'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <class-decl name='onelock_canceller' is-struct='yes' visibility='default' is-declaration-only='yes' id='bddc637e'/>
    <function-decl name='onelock_examine' mangled-name='onelock_examine' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_examine'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='e8244476' name='checkup'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_checkup_free' mangled-name='onelock_checkup_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_checkup_free'>
      <parameter type-id='560ccb58' name='checkup'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_shutdown' mangled-name='onelock_shutdown' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_shutdown'>
      <parameter type-id='9477c7fc' name='store'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_close' mangled-name='onelock_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_close'>
      <parameter type-id='9477c7fc' name='store'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='onelock_parse_duration' mangled-name='onelock_parse_duration' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_parse_duration'>
      <parameter type-id='80f4b756' name='text'/>
      <parameter type-id='cb785ebf' name='ms'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_inspect' mangled-name='onelock_inspect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_inspect'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='8b2907cb' name='report'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_list' mangled-name='onelock_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_list'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='prefix'/>
      <parameter type-id='f0981eeb' name='flags'/>
      <parameter type-id='8b2907cb' name='report'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_break' mangled-name='onelock_break' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_break'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='key'/>
      <parameter type-id='f0981eeb' name='flags'/>
      <parameter type-id='d8e6b335' name='broken'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_held' mangled-name='onelock_held' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_held'>
      <parameter type-id='3cf591af' name='lock'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='onelock_remaining_ms' mangled-name='onelock_remaining_ms' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_remaining_ms'>
      <parameter type-id='3cf591af' name='lock'/>
      <return type-id='9da381c4'/>
    </function-decl>
    <function-decl name='onelock_token_at' mangled-name='onelock_token_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_token_at'>
      <parameter type-id='3cf591af' name='lock'/>
      <parameter type-id='b59d7dce' name='index'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='onelock_token' mangled-name='onelock_token' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_token'>
      <parameter type-id='3cf591af' name='lock'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='onelock_anchor' mangled-name='onelock_anchor' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_anchor'>
      <parameter type-id='3cf591af' name='lock'/>
      <parameter type-id='b59d7dce' name='index'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <class-decl name='onelock_lock' is-struct='yes' visibility='default' is-declaration-only='yes' id='5f6a3e0c'/>
    <function-decl name='onelock_schema' mangled-name='onelock_schema' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_schema'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='7d3cd834' name='sql'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_rows_add' mangled-name='onelock_rows_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_rows_add'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='name'/>
      <parameter type-id='b59d7dce' name='stripes'/>
      <parameter type-id='80f4b756' name='remark'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_rows_enable' mangled-name='onelock_rows_enable' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_rows_enable'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='name'/>
      <parameter type-id='b59d7dce' name='stripes'/>
      <parameter type-id='c894953d' name='enabled'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-decl name='onelock_rows_list' mangled-name='onelock_rows_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_rows_list'>
      <parameter type-id='9477c7fc' name='store'/>
      <parameter type-id='80f4b756' name='prefix'/>
      <parameter type-id='a5c99239' name='each'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <class-decl name='onelock_report' is-struct='yes' visibility='default' is-declaration-only='yes' id='fd224353'/>
    <class-decl name='onelock_store' is-struct='yes' visibility='default' is-declaration-only='yes' id='d42704e6'/>
    <function-type size-in-bits='64' id='9b3b543e'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='ac242b77'>
      <parameter type-id='7664a412'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
