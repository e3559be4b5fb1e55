if(TARGET Ingot::nvinfer)
  ingot_test(nvinfer USES Ingot::nvinfer Ingot::ingot)
endif()
