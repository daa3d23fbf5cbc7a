import unittest

from durations import parse


class ParseTest(unittest.TestCase):
    def test_one_unit(self):
        self.assertEqual(parse("90s"), 90)

    def test_several_units(self):
        self.assertEqual(parse("1h30m"), 5400)

    def test_anything_else_is_refused(self):
        for text in ("", "soon", "5m later"):
            with self.assertRaises(ValueError):
                parse(text)
