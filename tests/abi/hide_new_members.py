"""hide_new_members.py OLD NEW: prints the abidw file NEW without the members that were appended since OLD.

abidiff's own suppression for appended members also hides other changes to the same struct.
"""

import sys
from xml.etree import ElementTree

# The headers allow these to grow: the caller sets their `size`, or only the library makes them.
MADE_BY_LIBRARY = {
    "onelock_checkup",
    "onelock_dispatch_event",
    "onelock_event",
    "onelock_info",
    "onelock_job",
    "onelock_job_counts",
    "onelock_row",
}


def structs(root: ElementTree.Element) -> list[ElementTree.Element]:
    return [struct for struct in root.iter("class-decl") if "size-in-bits" in struct.attrib]


def may_grow(struct: ElementTree.Element) -> bool:
    first = struct.find("data-member/var-decl")
    return struct.get("name") in MADE_BY_LIBRARY or (first is not None and first.get("name") == "size")


def main() -> None:
    old, new = (ElementTree.parse(path).getroot() for path in sys.argv[1:3])
    old_sizes = {struct.get("name"): int(struct.attrib["size-in-bits"]) for struct in structs(old)}
    for struct in filter(may_grow, structs(new)):
        size = old_sizes.get(struct.get("name"))
        if size is not None and int(struct.attrib["size-in-bits"]) > size:
            struct.set("size-in-bits", str(size))
            for member in struct.findall("data-member"):
                if int(member.attrib["layout-offset-in-bits"]) >= size:
                    struct.remove(member)
    print(ElementTree.tostring(new, encoding="unicode"))


if __name__ == "__main__":
    main()
