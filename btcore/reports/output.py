from btcore.files import write_set

publish = write_set
