"""What the tests of segments look at."""


def parts_of(db, table="t"):
    return db._store.table(table).parts


def files_in(directory):
    return {file.name: file.read_bytes() for file in directory.glob("*")}
