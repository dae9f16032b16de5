/*
 * Moves the code that an agent seldom runs behind the rest.
 *
 * The kernel maps 64 KiB or more around each page that is touched. With all code mixed, an agent
 * would have nearly all of it resident, though it runs less than a third.
 *
 * Each function has a section that is named after its mangled symbol. There, a name has its length
 * before it, and `[0-9]` asks for a further name after it. The first pattern that fits counts. One
 * that fits nothing any more does no harm. Cargo does not link again when only this file changes.
 */
SECTIONS {
    /* The compiler merges equal copies of these, and the one that it keeps may have any type's name. */
    .text.shared : {
        *(.text.*9drop_glue* .text.*7raw_vec*)
    }
    .text.seldom : {
        /* The device driver, and the aggregator. */
        *(.text.*9nodescout6driver* .text.*5offer[0-9]* .text.*6slices[0-9]* .text.*3dra[0-9]*)
        *(.text.*7members[0-9]*)

        /* The commands that an operator runs. */
        *(.text.*9nodescout5admin* .text.*9placement[0-9]* .text.*5fleet[0-9]*)
        *(.text.*3cli4dump* .text.*3cli7summary* .text.*3cli6status* .text.*3cli6export*)
        *(.text.*4crds[0-9]* .text.*15SchemaGenerator*)
        *(.text.*13clap_complete[0-9]* .text.*11clap_mangen[0-9]* .text.*13help_template*)
        *(.text.*12serde_saphyr3ser* .text.*7deflate*)

        /* NVML and V4L2, which a child process asks. */
        *(.text.*12nvml_wrapper[0-9]* .text.*16nvml_wrapper_sys[0-9]* .text.*7queries[0-9]*)

        /* Rules' templates and patterns. */
        *(.text.*6gotmpl[0-9]* .text.*5sprig* .text.*8template*)
        *(.text.*14regex_automata[0-9]* .text.*12regex_syntax[0-9]* .text.*12aho_corasick[0-9]*)

        /* Less usual credentials, servers and files. */
        *(.text.*ExecCredential* .text.*13jsonpath_rust[0-9]*)
        *(.text.*5hyper5proto2h1* .text.*5tls12*)
        *(.text.*11encoding_rs[0-9]* .text.*14buffered_input*)

        /* Sorting long lists; errors and panics. */
        *(.text.*9quicksort*)
        *(.text.*17annotate_snippets[0-9]* .text.*5gimli[0-9]* .text.*14rustc_demangle[0-9]*)
        *(.text.unlikely.*)
    }
}
INSERT AFTER .text;
