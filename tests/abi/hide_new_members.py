"""hide_new_members.py OLD NEW: prints the abidw file NEW without the members that were appended since OLD.

abidiff's own suppression for appended members also hides other changes to the same struct.
"""

import sys
from xml.etree import ElementTree

# The headers allow these to grow: the caller sets their `size`, or only the library makes them.
MADE_BY_LIBRARY = {
    "onelock_checkup",
    "onelock_claim",
    "onelock_dispatch_event",
    "onelock_event",
    "onelock_history",
    "onelock_info",
    "onelock_job",
    "onelock_job_counts",
    "onelock_row",
    "onelock_run",
    "onelock_step",
}


def structs(root: ElementTree.Element) -> list[ElementTree.Element]:
    return [struct for struct in root.iter("class-decl") if "size-in-bits" in struct.attrib]


def may_grow(struct: ElementTree.Element) -> bool:
    first = struct.find("data-member/var-decl")
    return struct.get("name") in MADE_BY_LIBRARY or (first is not None and first.get("name") == "size")


def main() -> None:
    old, new = (ElementTree.parse(path).getroot() for path in sys.argv[1:3])
    old_structs = {struct.get("name"): struct for struct in structs(old)}
    for struct in filter(may_grow, structs(new)):
        before = old_structs.get(struct.get("name"))
        if before is None:
            continue
        size = int(before.attrib["size-in-bits"])
        for member in struct.findall("data-member")[len(before.findall("data-member")) :]:
            # A caller may leave anything in the padding of a struct that it makes.
            if struct.get("name") in MADE_BY_LIBRARY or int(member.attrib["layout-offset-in-bits"]) >= size:
                struct.remove(member)
        struct.set("size-in-bits", str(min(size, int(struct.attrib["size-in-bits"]))))
    print(ElementTree.tostring(new, encoding="unicode"))


if __name__ == "__main__":
    main()
