"""Whole dialogue systems around the tracker."""
