"""The peers' tiles: as large and as many as `pwd-data tile` makes by default."""

SIZE, OVERLAP = 640, 128


def corners(width: int, height: int) -> list[tuple[int, int]]:
    def starts(length: int) -> list[int]:
        return [*range(0, length - SIZE, SIZE - OVERLAP), max(length - SIZE, 0)]

    return [(x, y) for y in starts(height) for x in starts(width)]
