"""Which labels are wrong?"""
