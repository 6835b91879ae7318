"""Is something in the samples themselves, such as a background, learned in place of the class?"""
