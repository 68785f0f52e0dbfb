<abi-corpus version='2.1' soname='libonelock-mysql.so.0'>
  <elf-function-symbols>
    <elf-symbol name='onelock_mysql_transaction' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='mysql.c' language='LANG_C11'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='4064' id='040ffb78'>
      <subrange length='508' type-id='f0981eeb' id='29bc7ef0'/>
    </array-type-def>
    <enum-decl name='onelock_ending' id='66d1e8af'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ONELOCK_END_ROLLBACK' value='0'/>
      <enumerator name='ONELOCK_END_COMMIT' value='1'/>
      <enumerator name='ONELOCK_END_STOP' value='2'/>
      <enumerator name='ONELOCK_END_DEADLOCK' value='3'/>
    </enum-decl>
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
    <type-decl name='long int' size-in-bits='64' id='95e97e5e'/>
    <class-decl name='onelock_error' size-in-bits='4096' is-struct='yes' visibility='default' id='d8464a89'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='status' type-id='dedf2f9a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='message' type-id='040ffb78' visibility='default'/>
      </data-member>
    </class-decl>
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
    <typedef-decl name='__int64_t' type-id='95e97e5e' id='0c9942d2'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='onelock_ending' type-id='66d1e8af' id='f15a8123'/>
    <typedef-decl name='onelock_error' type-id='d8464a89' id='454a34de'/>
    <typedef-decl name='onelock_mysql_fn' type-id='df74f2a0' id='93fd5a63'/>
    <typedef-decl name='onelock_status' type-id='27c98646' id='dedf2f9a'/>
    <typedef-decl name='onelock_store' type-id='d42704e6' id='08fcffd9'/>
    <typedef-decl name='onelock_transaction_options' type-id='f5cabb02' id='e8b6dd3d'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eec'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <qualified-type-def type-id='e8b6dd3d' const='yes' id='b9fdec8d'/>
    <pointer-type-def type-id='b9fdec8d' size-in-bits='64' id='71bb8ae5'/>
    <pointer-type-def type-id='454a34de' size-in-bits='64' id='4c1a3b51'/>
    <pointer-type-def type-id='08fcffd9' size-in-bits='64' id='9477c7fc'/>
    <pointer-type-def type-id='c9883f1e' size-in-bits='64' id='df74f2a0'/>
    <pointer-type-def type-id='f0981eec' size-in-bits='64' id='807869d3'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <class-decl name='onelock_store' is-struct='yes' visibility='default' is-declaration-only='yes' id='d42704e6'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='onelock_mysql_transaction' mangled-name='onelock_mysql_transaction' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='onelock_mysql_transaction'>
      <parameter type-id='71bb8ae5' name='options'/>
      <parameter type-id='93fd5a63' name='function'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='807869d3' name='state'/>
      <parameter type-id='4c1a3b51' name='error'/>
      <return type-id='dedf2f9a'/>
    </function-decl>
    <function-type size-in-bits='64' id='c9883f1e'>
      <parameter type-id='f0981eec'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='f15a8123'/>
    </function-type>
  </abi-instr>
</abi-corpus>
